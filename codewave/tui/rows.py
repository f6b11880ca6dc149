"""Lists of any length: only the rows in view are drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from codewave.tui.keymap import in_typed_order

Row = TypeVar("Row")


class Rows(ScrollView, Generic[Row], can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = "Rows { overflow-x: hidden; scrollbar-size: 0 1; }"

    def __init__(self, draw: Callable[[Row, int], Content] = lambda row, _: Content(str(row))) -> None:
        """`draw` gets a row and the width that it may take."""
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._draw = draw

    def show(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        self.refresh(layout=True)

    def turn_page(self, direction: int) -> None:
        self.scroll_relative(y=direction * max(1, self.size.height - 2), animate=False, immediate=True)

    def render_line(self, y: int) -> Strip:
        number, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if number >= len(self.rows) or width < 3:
            return Strip.blank(width, self.rich_style)
        content = self._draw(self.rows[number], width - 2).truncate(width - 2, ellipsis=True, pad=True)
        style = self._row_style(number)
        return Visual.to_strips(self, content.pad(1, 1), width, 1, style, apply_selection=False)[0]

    def _row_style(self, number: int) -> Style:
        return self.visual_style


class Chooser(Rows[Row], can_focus=True):
    """Rows with a cursor."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor"}
    DEFAULT_CSS = """
    Chooser {
        & > .cursor { background: $panel; }
        &:focus > .cursor { background: $primary 25%; text-style: bold; }
    }
    """
    BINDINGS = in_typed_order(
        [
            ("up", "move(-1)"),
            ("down", "move(1)"),
            ("pageup", "move_page(-1)"),
            ("pagedown", "move_page(1)"),
            ("home", "jump(0)"),
            ("end", "jump(1)"),
        ]
    )

    class Moved(Message):
        pass

    @dataclass
    class Clicked(Message):
        times: int

    cursor = 0
    heading_rows = 0  # They stay at the top.

    @property
    def chosen(self) -> Row | None:
        return self.rows[self.cursor] if self.cursor < len(self.rows) else None

    def replace(self, rows: Sequence[Row], same: Callable[[Row, Row], bool]) -> None:
        """The cursor stays with its row, where that is still there."""
        was, nearest = self.chosen, max(0, min(self.cursor, len(rows) - 1))
        self.cursor = next((n for n, row in enumerate(rows) if was and same(was, row)), nearest)
        self.show(rows)

    def choose(self, number: int) -> None:
        self.cursor = max(0, min(number, len(self.rows) - 1))
        self.reveal_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def reveal_cursor(self) -> None:
        row = Region(0, self.cursor + self.heading_rows, 1, 1)
        self.scroll_to_region(row, spacing=Spacing(top=self.heading_rows), animate=False, immediate=True)

    def action_move(self, step: int) -> None:
        self.choose(self.cursor + step)

    def action_move_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_jump(self, fraction: int) -> None:
        self.choose(fraction * len(self.rows))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        y = -1 if offset is None else offset.y - self.heading_rows
        if y >= 0 and (number := y + self.scroll_offset.y) < len(self.rows):
            self.choose(number)
            self.post_message(self.Clicked(event.chain))

    def _row_style(self, number: int) -> Style:
        return self.get_visual_style("cursor") if number == self.cursor else self.visual_style
