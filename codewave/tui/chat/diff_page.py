"""A diff laid out for one widget. A row is coloured only when it first shows."""

import asyncio
import bisect
import functools
import itertools
from collections.abc import Sequence

from textual.strip import Strip
from textual.widget import Widget

from codewave.tui.chat.diffs import (
    TWO_COLUMNS_FROM,
    DiffLine,
    DiffRow,
    draw_row,
    height_of,
    is_two_sided,
    number_width,
    rows_of,
)
from codewave.tui.chat.highlight import Highlighter
from codewave.tui.chat.ink import Ink, Line

_CACHED_ROWS = 500


class DiffPage:
    """`tops` has the screen line at which each row begins, and last the whole height."""

    ink: Ink  # Known once it is laid out.

    def __init__(self, widget: Widget) -> None:
        self.rows: list[DiffRow] = []
        self.tops = [0]
        self._widget, self._highlighter = widget, Highlighter()
        self._width = self._digits = 0
        self._looks: object = None
        self._drawn = functools.lru_cache(_CACHED_ROWS)(self._draw)

    def lay_out(self, lines: Sequence[DiffLine], width: int) -> None:
        self.follow_theme()
        self._width, self._digits = width, number_width(lines)
        self.rows = rows_of(lines, width >= TWO_COLUMNS_FROM and is_two_sided(lines))
        self.tops = [0, *itertools.accumulate(height_of(r, width, self._digits, self.ink) for r in self.rows)]
        self._drawn.cache_clear()

    def follow_theme(self) -> None:
        if (looks := (self._widget.app.theme_variables, self._widget.background_colors[1])) != self._looks:
            self._looks, self.ink = looks, Ink(*looks, self._highlighter)
            self._drawn.cache_clear()

    def row_at(self, y: int) -> int:
        return bisect.bisect_right(self.tops, y) - 1

    def strip(self, y: int) -> Strip:
        if (row := self.row_at(y)) >= len(self.rows):
            return Strip.blank(self._width)
        strip = self._drawn(row)[y - self.tops[row]].strip
        while self._highlighter.wanted:
            self._widget.run_worker(functools.partial(self._load, self._highlighter.wanted.pop()))  # type: ignore[arg-type]
        return strip.adjust_cell_length(self._width)

    def _draw(self, row: int) -> list[Line]:
        return draw_row(self.rows[row], self._width, self._digits, self.ink)

    async def _load(self, language: str) -> None:
        await asyncio.to_thread(self._highlighter.load, language)
        self._drawn.cache_clear()
        self._widget.refresh()
