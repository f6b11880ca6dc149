"""A table with a cursor that draws only the rows in view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from codewave.records import BackgroundTask, WorkflowStep

Row = TypeVar("Row", BackgroundTask, WorkflowStep)

_GAP = "  "


@dataclass(frozen=True)
class Column(Generic[Row]):
    """With no `width`, it takes the room that the others leave. It shows in tables `from_width` wide."""

    heading: str
    cell: Callable[[Row], Content | str]
    width: int | None = None
    right: bool = False
    from_width: int = 0
    tags: Callable[[Row], list[str]] | None = None

    def draw(self, row: Row | None, width: int) -> Content:
        content = Content.assemble(self.heading if row is None else self.cell(row))
        if row is not None and self.tags:
            tags, room = "", width - min(content.cell_length, width // 2)
            for tag in self.tags(row):
                tags += f" {tag}" if len(tags) + len(tag) < room else ""
            content = content.truncate(width - len(tags), ellipsis=True) + Content.styled(
                tags, "$text-accent"
            )
        if self.right:
            content = content.pad_left(max(0, width - content.cell_length))
        return content.truncate(width, ellipsis=True, pad=True)


class Table(ScrollView, Generic[Row], can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--heading", "table--cursor"}
    DEFAULT_CSS = """
    Table {
        height: auto;
        overflow-x: hidden;
        scrollbar-size-vertical: 1;
        & > .table--heading { color: $text-muted; }
        & > .table--cursor { background: $panel; text-style: bold; }
    }
    """
    # With priority, a key takes effect before the dialog's keys that were typed after it.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "edge(-1)", priority=True),
        Binding("end", "edge(1)", priority=True),
    ]

    class Moved(Message):
        """The cursor is on another row."""

    class Chosen(Message):
        """A row was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._columns: Sequence[Column[Row]] = ()
        self._cursor = 0

    @property
    def selected(self) -> Row | None:
        return self.rows[self._cursor] if self.rows else None

    def show(self, rows: Sequence[Row], columns: Sequence[Column[Row]], select: str | None = None) -> None:
        """The cursor goes to the row whose id is `select`, or else stays with its row."""
        wanted = select or (self.selected.id if self.selected else None)
        self.rows, self._columns = rows, columns
        if self.virtual_size.height != len(rows) + 1:
            self.virtual_size = Size(0, len(rows) + 1)
            self.refresh(layout=True)
        self._move_to(next((index for index, row in enumerate(rows) if row.id == wanted), self._cursor))

    def action_move(self, rows: int) -> None:
        self._move_to(self._cursor + rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_edge(self, direction: int) -> None:
        self.action_move(direction * len(self.rows))

    def on_click(self, event: events.Click) -> None:
        index = self.scroll_offset.y + event.y - 1
        if event.y > 0 and index < len(self.rows):
            self._move_to(index)
            if event.chain > 1:
                self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        if y == 0:
            line, style = self._line(None, " ", width), self.get_visual_style("table--heading")
        elif index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        elif index == self._cursor:
            line, style = self._line(self.rows[index], "›", width), self.get_visual_style("table--cursor")
        else:
            line, style = self._line(self.rows[index], " ", width), self.visual_style
        return Visual.to_strips(self, line.truncate(width, pad=True), max(1, width), 1, style)[0]

    def _line(self, row: Row | None, pointer: str, width: int) -> Content:
        columns = [column for column in self._columns if width >= column.from_width]
        spare = max(12, width - 1 - sum((column.width or 0) + len(_GAP) for column in columns))
        cells = Content(_GAP).join(column.draw(row, column.width or spare) for column in columns)
        return Content.assemble((pointer, "$text-accent"), " ", cells)

    def _move_to(self, index: int) -> None:
        index = max(0, min(index, len(self.rows) - 1))
        if index != self._cursor:
            self._cursor = index
            self.call_after_refresh(self._reveal_cursor)
            self.post_message(self.Moved())
        self.refresh()

    def _reveal_cursor(self) -> None:
        row = Region(0, self._cursor + 1, 1, 1)
        self.scroll_to_region(row, spacing=Spacing(top=1), animate=False, immediate=True)
