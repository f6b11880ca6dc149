"""A file as the editor holds it: one kind of line end, and no character that a terminal would obey."""

import os
import re
from dataclasses import replace
from pathlib import Path

from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.diff import compare
from codewave.files.disk import open_regular
from codewave.files.revision import line_ends
from codewave.files.text import TextFile
from codewave.tui.text import UNFIT, safe

MAX_BYTES = 2_000_000
MAX_LINES = 30_000
MAX_LINE_CHARACTERS = 20_000
_REMEDY = "Open it in your own editor, with /shell."

# A text area would break lines at a form feed and pass an escape on, so each such character has a
# stand-in, in a plane to which Unicode assigns nothing.
_PLANE = 0xD0000
_STAND_IN = re.compile(f"[{chr(_PLANE)}-{chr(_PLANE + 0xFFFF)}]")


def disguised(text: str) -> str:
    return UNFIT.sub(lambda match: chr(_PLANE + ord(match[0])), text)


def undisguised(text: str) -> str:
    return _STAND_IN.sub(lambda match: chr(ord(match[0]) - _PLANE), text)


def as_signs(text: str) -> str:
    return _STAND_IN.sub(lambda match: safe(undisguised(match[0])), text)


def read_for_editing(path: Path) -> bytes | None:
    """None where there is no file."""
    if not os.path.lexists(path):
        return None
    with open_regular(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise FileError(f"{path} is larger than the editor's limit of 2 MB.", _REMEDY)
    return data


@dataclass(frozen=True)
class DiskText:
    """`data` is None for a file that is not on disk."""

    data: bytes | None
    file: TextFile
    text: str

    @classmethod
    def of(cls, data: bytes | None, path: Path, like: TextFile | None = None) -> "DiskText":
        """`like` is another version of the file, whose code page this one may share."""
        file = (like or TextFile()).reread(data or b"", path)
        if file.text.count("\n") > MAX_LINES:
            raise FileError(f"{path} has more than the editor's limit of {MAX_LINES:,} lines.", _REMEDY)
        if max(map(len, file.text.split("\n"))) > MAX_LINE_CHARACTERS:
            limit = f"{MAX_LINE_CHARACTERS:,} characters"
            raise FileError(f"{path} has a line longer than the editor's limit of {limit}.", _REMEDY)
        if _STAND_IN.search(file.text):
            raise FileError(f"{path} holds characters that Unicode does not define.", _REMEDY)
        return cls(data, file, disguised(file.text.replace("\r\n", "\n")))

    @property
    def form(self) -> str:
        """Such as "UTF-8 BOM · CRLF"."""
        return f"{self.file.label} · {line_ends(self.file.text)}"

    def edited(self, text: str) -> "DiskText":
        """Each line keeps its end, and a new line takes that of the line before it."""
        old, new = self.text.split("\n"), text.split("\n")
        old_ends = re.findall("\r?\n", self.file.text) or ["\n"]
        ends: list[str] = []
        for _, start, stop, new_start, new_stop in compare(old, new):
            last = max(0, min(stop, len(old_ends)) - 1)
            ends += (old_ends[min(start + n, last)] for n in range(new_stop - new_start))
        ends[-1] = ""
        whole = undisguised("".join(line + end for line, end in zip(new, ends, strict=True)))
        return DiskText(self.file.encode(whole), replace(self.file, text=whole), text)
