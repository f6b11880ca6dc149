"""A diff with line numbers, wrapped so that nothing hides beyond the edge."""

import re
from pathlib import Path
from typing import NamedTuple

from rich.cells import chop_cells
from textual.content import Content

from codewave.errors import FileError
from codewave.files.revision import revision_diff
from codewave.files.text import TextFile
from codewave.tui.rows import Rows
from codewave.tui.text import hunks, safe

MAX_CHARACTERS = 400_000
_HUNK = re.compile(r"@@ -\S+ \+(\d+)\S* @@ ?(.*)")
_STYLES = {"+": "$success on $success 10%", "-": "$error on $error 10%", " ": ""}


class _Line(NamedTuple):
    """`number` counts in the new file."""

    number: int | None
    mark: str
    text: str


def diff_of(before: bytes | None, after: bytes | None, path: Path) -> str:
    """Blocks. What cannot be compared gives a remark, as a diff's own remarks are written."""
    try:
        old = TextFile.decode(before or b"", path)
        new = old.reread(after or b"", path) if old.guessed else TextFile.decode(after or b"", path)
    except FileError:
        return "\\ This is a binary file.\n"
    return hunks(revision_diff(old, new, "file")) or "\\ No line differs.\n"


class DiffView(Rows[_Line]):
    DEFAULT_CSS = "DiffView { scrollbar-gutter: stable; }"

    def __init__(self, diff: str = "") -> None:
        super().__init__(self._draw_line)
        self.load(diff)

    @property
    def first_change(self) -> int:
        """The number of the first line that differs."""
        number = 1
        for line in self._lines:
            if line.mark in "+-":
                return line.number or number
            number = line.number + 1 if line.number else number
        return number

    def load(self, diff: str) -> None:
        self._lines = _numbered(diff)
        self._digits = len(str(max((line.number or 0 for line in self._lines), default=0)))
        self._wrap()
        self.scroll_y = 0

    def on_resize(self) -> None:
        if self.size.width != self._wrapped_at:
            self._wrap()

    def _wrap(self) -> None:
        self._wrapped_at = self.size.width
        room = max(8, (self._wrapped_at or 60) - self._digits - 6)
        self.show(
            [
                _Line(None if part else line.number, line.mark, text)
                for line in self._lines
                for part, text in enumerate(chop_cells(line.text, room) or [""])
            ]
        )

    def _draw_line(self, line: _Line, width: int) -> Content:
        gutter = Content.styled(f"{line.number or '':>{self._digits}} ", "$text-muted")
        text = Content(f"{line.mark if line.mark in '+-' else ' '} {line.text}")
        text = text.truncate(max(1, width - gutter.cell_length), pad=True)
        return gutter + text.stylize(_STYLES.get(line.mark, "$text-muted"))


def _numbered(diff: str) -> list[_Line]:
    lines: list[_Line] = []
    number = 0
    for text in filter(None, safe(diff[:MAX_CHARACTERS]).split("\n")):
        if hunk := _HUNK.match(text):
            number = int(hunk[1])
            lines += [_Line(None, "@", "⋯")] * bool(lines)
            lines += [_Line(None, "@", hunk[2])] * bool(hunk[2])
        elif text[0] in "+ ":
            lines.append(_Line(number, text[0], text[1:]))
            number += 1
        else:
            lines.append(_Line(None, text[0], text[1:]))
    if len(diff) > MAX_CHARACTERS:
        lines.append(_Line(None, "@", f"The diff goes on beyond {MAX_CHARACTERS:,} characters."))
    return lines
