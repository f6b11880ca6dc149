"""A diff that scrolls, and one in which a cursor picks lines."""

from collections.abc import Sequence

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from codewave.files.hunks import MAX_SHOWN_CHARACTERS
from codewave.tui.chat.diff_page import DiffPage
from codewave.tui.chat.diffs import REMARK, DiffLine, read_diff
from codewave.tui.keymap import in_typed_order

_LINES_ABOVE_A_JUMP = 3


class DiffView(ScrollView, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = "DiffView { overflow-x: hidden; scrollbar-size: 0 1; scrollbar-gutter: stable; }"

    def __init__(self, diff: str = "", *, headings: bool = False) -> None:
        super().__init__()
        self.lines: Sequence[DiffLine] = read_diff(diff[:MAX_SHOWN_CHARACTERS], headings=headings)
        if len(diff) > MAX_SHOWN_CHARACTERS:
            more = f"The diff goes on beyond {MAX_SHOWN_CHARACTERS:,} characters."
            self.lines = [*self.lines, DiffLine(REMARK, more)]
        self._page, self._laid_out_at = DiffPage(self), 0

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if not self._laid_out_at:
            self._lay_out(width)
        return self._page.tops[-1]

    def on_resize(self) -> None:
        if (width := self.scrollable_content_region.width) != self._laid_out_at:
            self._lay_out(width)

    def turn_page(self, direction: int) -> None:
        rows = direction * max(1, self.size.height - 2)
        self.scroll_relative(y=rows, animate=False, immediate=True, force=True)  # It may have no bar yet.

    def render_lines(self, crop: Region) -> list[Strip]:
        self.on_resize()
        self._page.follow_theme()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        return Strip([self._margin(self._page.row_at(y)), *self._page.strip(y)]).apply_style(self.rich_style)

    def _margin(self, row: int) -> Segment:
        return Segment(" ")

    def _lay_out(self, width: int) -> None:
        self._laid_out_at = width
        self._page.lay_out(self.lines, width - 1 if width > 10 else 60)
        self.virtual_size = Size(0, self._page.tops[-1])
        self.refresh(layout=True)


class DiffChooser(DiffView, can_focus=True):
    """`cursor` and `held` are the rows at the ends of what is picked."""

    BINDINGS = in_typed_order(
        [
            ("up", "move(-1)"),
            ("down", "move(1)"),
            ("shift+up", "move(-1, True)"),
            ("shift+down", "move(1, True)"),
            ("home", "jump(0)"),
            ("end", "jump(1)"),
        ]
    )
    cursor = held = 0
    always_marks = False

    @property
    def at_cursor(self) -> DiffLine | None:
        """Of two side by side, the new one."""
        row = self._page.rows[self.cursor] if self.cursor < len(self._page.rows) else ()
        return next(filter(None, reversed(row)), None)

    @property
    def picked(self) -> list[DiffLine]:
        """The lines of code between the two ends."""
        first, last = sorted((self.held, self.cursor))
        chosen = {id(line) for row in self._page.rows[first : last + 1] for line in row}
        return [line for line in self.lines if id(line) in chosen and line.mark in "+- "]

    def show(self, lines: Sequence[DiffLine], *, stays: bool = False) -> None:
        """Unless the view `stays`, the cursor goes to the first change."""
        self.lines = lines
        self._lay_out(self.scrollable_content_region.width)
        self.cursor = self.held = max(0, min(self.cursor, len(self._page.rows) - 1))
        if not stays:
            self.cursor = self.held = next(iter(self._hunk_starts()), 0)
            self.scroll_to(y=0, animate=False, immediate=True)

    def go_to(self, row: int, *, extends: bool = False, above: int = 0) -> None:
        """It scrolls so that the row shows, and so many lines `above` it where it has to scroll far."""
        self.cursor = row = max(0, min(row, len(self._page.rows) - 1))
        self.held = self.held if extends else row
        top, bottom = self._page.tops[row], self._page.tops[min(row + 1, len(self._page.rows))]
        if above:
            self.scroll_to(y=top - above, animate=False, immediate=True, force=True)
        else:
            self.scroll_to_region(Region(0, top, 1, bottom - top), animate=False, immediate=True, force=True)
        self.refresh()

    def step_hunk(self, step: int, *, is_entering: bool = False) -> bool:
        """False if there is no further one. One that `is_entering` takes the first in that direction."""
        starts = self._hunk_starts()[::step]
        here = line.hunk if (line := self.at_cursor) else -1
        for row in starts:
            if is_entering or (next(filter(None, self._page.rows[row])).hunk - here) * step > 0:
                self.go_to(row, above=_LINES_ABOVE_A_JUMP + 1)
                return True
        return False

    def turn_page(self, direction: int) -> None:
        self.on_resize()
        y = self._page.tops[self.cursor] + direction * max(1, self.size.height - 2)
        super().turn_page(direction)
        self.cursor = self.held = max(0, min(self._page.row_at(y), len(self._page.rows) - 1))
        self.refresh()

    def action_move(self, step: int, extends: bool = False) -> None:
        self.go_to(self.cursor + step, extends=extends)

    def action_jump(self, fraction: int) -> None:
        self.go_to(fraction * len(self._page.rows))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.go_to(self._page.row_at(offset.y + self.scroll_offset.y), extends=event.shift)

    def _hunk_starts(self) -> list[int]:
        starts: dict[int, int] = {}
        for number, row in enumerate(self._page.rows):
            if (line := next(filter(None, row))).is_change:
                starts.setdefault(line.hunk, number)
        return list(starts.values())

    def _margin(self, row: int) -> Segment:
        is_picked = min(self.held, self.cursor) <= row <= max(self.held, self.cursor)
        shows = is_picked and self.lines and (self.has_focus or self.always_marks)
        return Segment("▌", self._page.ink["primary"]) if shows else Segment(" ")

    def _lay_out(self, width: int) -> None:
        """The cursor stays with its line when one column becomes two."""
        was = self.at_cursor
        super()._lay_out(width)
        rows = enumerate(self._page.rows)
        self.cursor = self.held = next(
            (n for n, row in rows if any(was is line for line in row if line)), self.cursor
        )
