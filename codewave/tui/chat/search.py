"""Finds text in the conversation, drawing only the parts that may hold it."""

import re
from collections.abc import Iterator
from itertools import chain

from codewave.tui.chat.ink import Line
from codewave.tui.chat.layout import Layout, Position
from codewave.tui.chat.parts import Part

Hit = tuple[Position, int]
_MARKUP = re.compile(r"[*_`~\\\[\]]")


def _bare(text: str) -> str:
    return _MARKUP.sub("", text).lower()


class Search:
    """It ignores case, and finds a phrase that is wrapped or partly in bold."""

    def __init__(self, query: str) -> None:
        self.query = query
        self.hit: Hit | None = None
        self._pattern = re.compile(re.escape(query), re.IGNORECASE)
        self._bare = _bare(query)

    def spans(self, lines: list[Line]) -> Iterator[tuple[int, int, int, tuple[int, int]]]:
        """The line, start and end of each match's share of a line, and where that match begins."""
        number = offset = 0
        for match in self._pattern.finditer("".join(line.text + line.glue for line in lines)):
            begins = None
            while True:
                line = lines[number]
                size = len(line.text) + len(line.glue)
                if match.start() < offset + size:
                    start = line.start + max(0, match.start() - offset)
                    begins = begins or (number, start)
                    yield number, start, line.start + min(len(line.text), match.end() - offset), begins
                if match.end() <= offset + size:
                    break
                number, offset = number + 1, offset + size

    def advance(self, layout: Layout, backwards: bool) -> bool:
        """Goes to the next match, round the end if need be, and unfolds what hides it."""
        rows = layout.visible()
        if not rows:
            return False
        origin = self.hit or ((rows[-1][0], 1 << 30) if backwards else (rows[0][0], -1))
        home, count, step = origin[0].block, len(layout.blocks), -1 if backwards else 1
        ahead = (
            hit
            for hit in self._hits(layout, home, step, origin[0].part)
            if (hit < origin if backwards else hit > origin)
        )
        others = (self._hits(layout, (home + step * n) % count, step) for n in range(1, count + 1))
        self.hit = next(chain(ahead, chain.from_iterable(others)), None)
        if self.hit:
            layout.reveal(self.hit[0], layout.height // 2)
        return self.hit is not None

    def _may_be_in(self, part: Part) -> bool:
        return self._bare in _bare(part.words) if self._bare.strip() else self.query in part.words

    def _hits(self, layout: Layout, index: int, step: int, first_part: int | None = None) -> Iterator[Hit]:
        block = layout.blocks[index]
        hidden = block.build(False) if block.foldable and block.folded else ()
        if any(self._may_be_in(part) for part in hidden if part not in block.parts):
            block.toggle()
        for number, part in list(enumerate(block.parts, 1))[::step]:
            if (first_part is None or (number - first_part) * step >= 0) and self._may_be_in(part):
                beginnings = sorted({span[3] for span in self.spans(layout.lines(index, number))})
                yield from ((Position(index, number, line), column) for line, column in beginnings[::step])
