"""What a question is about. Nothing hides beyond the edge, and the last row says when more is below."""

from collections.abc import Sequence
from itertools import islice
from typing import ClassVar

from rich.cells import chop_cells
from rich.segment import Segment
from rich.text import Text
from textual.geometry import Region, Size
from textual.strip import Strip

from codewave.tui.chat.diff_page import DiffPage
from codewave.tui.chat.diffs import DiffLine
from codewave.tui.chat.view import ChatView
from codewave.tui.rows import Rows

# Its text, and its kind: one of the pager's component classes.
Line = tuple[str, str]


class Pager(Rows[Line]):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"subject", "quiet", "unseen"}
    DEFAULT_CSS = """
    Pager {
        height: auto;
        max-height: 25vh;
        scrollbar-gutter: stable;
        padding-left: 1;
        background: $surface;
        & > .subject { text-style: bold; }
        & > .unseen { color: $warning; text-style: bold; }
        & > .quiet { color: $text-muted; }
    }
    """

    def __init__(self, lines: list[Line], diff: Sequence[DiffLine] = ()) -> None:
        """The `diff` follows the lines."""
        super().__init__()
        self._lines, self._diff, self._page, self._width = lines, diff, DiffPage(self), 0
        self._is_whole, self._way_on = False, ""

    @property
    def is_read(self) -> bool:
        return self.scroll_y >= self.max_scroll_y

    def present(self, is_whole: bool, way_on: str) -> None:
        """`way_on` names the key that shows what does not fit."""
        self._is_whole, self._way_on = is_whole, way_on
        if self._width:
            self._lay_out()
            self.scroll_to(y=0, animate=False, immediate=True)
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._fit(self.scrollable_content_region.width or width)
        return self.virtual_size.height

    def on_resize(self) -> None:
        self._fit(self.scrollable_content_region.width)

    def render_lines(self, crop: Region) -> list[Strip]:
        self.on_resize()
        self._page.follow_theme()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if y == self.size.height - 1 and (unseen := self.virtual_size.height - row) > 1:
            text, kind = f"↓ {unseen:,} more lines ({self._way_on})", "unseen"
        elif row < len(self.rows):
            text, kind = self.rows[row]
        else:
            return self._page.strip(row - len(self.rows)).apply_style(self.rich_style)
        style = self.get_component_rich_style(kind)
        return Strip([Segment(text, style)]).adjust_cell_length(self._width, style)

    def _fit(self, width: int) -> None:
        if (width := max(2, width)) != self._width:
            self._width = width
            self._lay_out()

    def _lay_out(self) -> None:
        diff = self._diff
        if not self._is_whole and len(self._lines) + len(diff) > self.app.size.height // 4:
            diff = [line for line in diff if line.mark != " "]  # The changes need the room.
        self._page.lay_out(diff, self._width)
        self.rows = [(row, kind) for line, kind in self._lines for row in self._wrap(line) or [""]]
        self.virtual_size = Size(self._width, len(self.rows) + self._page.tops[-1])

    def _wrap(self, line: str) -> list[str]:
        return chop_cells(line, self._width)


class Prose(Pager):
    DEFAULT_CSS = "Prose { max-height: 3; }"

    def _wrap(self, line: str) -> list[str]:
        return [row.plain for row in Text(line).wrap(self.app.console, self._width, overflow="fold")]


class MarkdownPager(ChatView, can_focus=False):
    DEFAULT_CSS = "MarkdownPager { height: auto; max-height: 40vh; background: $surface; }"

    def __init__(self, markdown: str) -> None:
        super().__init__()
        self._markdown, self._way_on = markdown, ""

    @property
    def is_read(self) -> bool:
        last = self._shown[-1].position if self._shown else None
        return last is None or not any(islice(self._page.rows_from(last), 1, 2))

    def on_mount(self) -> None:
        self.note_markdown(self._markdown)
        self.action_scroll_home()

    def present(self, _is_whole: bool, way_on: str) -> None:
        self._way_on = way_on

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return 2 + sum(1 + len(line) // max(1, width - 10) for line in self._markdown.split("\n"))

    def turn_page(self, direction: int) -> None:
        self.scroll_lines(direction * max(1, self.size.height - 2))

    def render_line(self, y: int) -> Strip:
        if y < self.size.height - 1 or self.is_read:
            return super().render_line(y)
        style = self.rich_style + self._page.ink["warning"]
        more = Strip([Segment(f" ↓ more lines ({self._way_on})", style)])
        return more.adjust_cell_length(self.size.width, style)
