"""Finds the lines around a position. Nothing knows the whole height, so nothing unseen is drawn."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from codewave.tui.chat.blocks import Block
from codewave.tui.chat.ink import BLANK, Ink, Line
from codewave.tui.chat.parts import Part

CACHED_LINES = 600  # Each takes some 3 kB.
GAP_PART = 0
_FIELD = 1 << 24


class Position(NamedTuple):
    """A block's part 0 is the gap above it; its own parts count from 1."""

    block: int
    part: int = GAP_PART
    line: int = 0

    @property
    def number(self) -> int:
        """Stands in for the line number in Textual's selections: it has the same order."""
        return (self.block * _FIELD + self.part) * _FIELD + self.line

    def moved(self, blocks: int) -> "Position":
        return self._replace(block=self.block + blocks)

    @classmethod
    def numbered(cls, number: int) -> "Position":
        rest, line = divmod(number, _FIELD)
        return cls(*divmod(rest, _FIELD), line)


Row = tuple[Position, Line]
START = Position(0)


class Layout:
    ink: Ink  # Known once the view is mounted.

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.unloaded = 0  # About how many blocks come before these.
        self.width = 80
        self.height = 24
        self.top: Position | None = None  # None follows the end.
        self._cache: OrderedDict[tuple[Part, int], list[Line]] = OrderedDict()
        self._cached_lines = 0

    def forget(self) -> None:
        self._cache.clear()
        self._cached_lines = 0

    def lines(self, block: int, part: int) -> list[Line]:
        parts = self.blocks[block].parts
        if part == GAP_PART:
            below_another = parts and any(self.blocks[above].parts for above in range(block))
            return [BLANK] if below_another and not self.blocks[block].joins(self.blocks[block - 1]) else []
        key = parts[part - 1], self.width
        if (lines := self._cache.get(key)) is not None:
            self._cache.move_to_end(key)
            return lines
        lines = self._cache[key] = key[0].draw(self.width, self.ink)
        self._cached_lines += len(lines) + 1
        while self._cached_lines > CACHED_LINES:
            self._cached_lines -= len(self._cache.popitem(last=False)[1]) + 1
        return lines

    def rows_from(self, start: Position) -> Iterator[Row]:
        for block in range(start.block, len(self.blocks)):
            for part in range(start.part if block == start.block else 0, len(self.blocks[block].parts) + 1):
                for number, line in enumerate(self.lines(block, part)):
                    if (position := Position(block, part, number)) >= start:
                        yield position, line

    def rows_before(self, end: Position) -> Iterator[Row]:
        """The nearest first."""
        for block in range(min(end.block, len(self.blocks) - 1), -1, -1):
            last = len(self.blocks[block].parts)
            for part in range(min(last, end.part) if block == end.block else last, -1, -1):
                for number, line in reversed(list(enumerate(self.lines(block, part)))):
                    if (position := Position(block, part, number)) < end:
                        yield position, line

    def visible(self) -> list[Row]:
        """The rows on screen. Once the end is among them, the view follows it again."""
        if self.top is not None:
            rows = list(islice(self.rows_from(self.top), self.height + 1))
            if len(rows) > self.height:
                return rows[:-1]
            self.top = None
        return list(islice(self.rows_before(Position(len(self.blocks))), self.height))[::-1]

    def scroll(self, lines: int) -> None:
        if rows := self.visible():
            self.place(rows[0][0], -lines)

    def place(self, position: Position, row: int) -> None:
        """Scrolls so that `position` is on that row of the screen, as nearly as it can be."""
        passed = (
            islice(self.rows_before(position), row) if row >= 0 else islice(self.rows_from(position), 1 - row)
        )
        self.top = [position, *(reached for reached, _ in passed)][-1]

    def reveal(self, position: Position, row: int) -> None:
        rows = self.visible()
        if rows and not rows[0][0] <= position <= rows[-1][0]:
            self.place(position, row)

    def fraction(self, position: Position) -> float:
        """Roughly how far into the conversation a position is."""
        within = position.part / (len(self.blocks[position.block].parts) + 1)
        return (self.unloaded + position.block + within) / (self.unloaded + len(self.blocks))

    def jump(self, fraction: float) -> None:
        block, within = divmod(max(0, fraction * (self.unloaded + len(self.blocks)) - self.unloaded), 1)
        if block < len(self.blocks):
            self.top = Position(int(block), int(within * len(self.blocks[int(block)].parts)))
        else:
            self.top = None
