"""The diff between two versions of a file, with what its lines alone would not show."""

from collections.abc import Sequence
from pathlib import Path

from codewave.errors import FileError
from codewave.files.diff import compare, split_lines, unified_diff
from codewave.files.replace import flatten
from codewave.files.text import TextFile, marked_encoding, printable


def line_ends(text: str) -> str:
    windows_ends = text.count("\r\n")
    return "LF" if not windows_ends else "CRLF" if windows_ends == text.count("\n") else "mixed line ends"


def changes_line_ends(old: str, new: str) -> bool:
    if "\n" not in new or line_ends(old) == line_ends(new) != "mixed line ends":
        return False
    before, after = split_lines(old), split_lines(new)
    return line_ends(old) != line_ends(new) or any(
        tag == "equal" and before[a:b] != after[c:d]
        for tag, a, b, c, d in compare(split_lines(flatten(old)), split_lines(flatten(new)))
    )


def revision_diff(old: TextFile | None, new: TextFile, name: str, remarks: Sequence[str] = ()) -> str:
    """Remarks follow the first hunk's header, where the format leaves room for any text."""
    was, remarks = old or TextFile(), list(remarks)
    if new.text.startswith("\ufeff") and not new.bom:
        new = TextFile(new.text[1:], new.encoding, True, new.guessed)
    if was.label != new.label and not new.guessed:
        remarks.append(f"Encoding: {f'{old.label} → ' if old else ''}{new.label}.")
    before, after = flatten(was.text), flatten(new.text)
    if changes_line_ends(was.text, new.text):
        before, after = was.text, new.text
        remarks.append(f"Line ends: {f'{line_ends(before)} → ' if old else ''}{line_ends(after)}.")
    return printable(unified_diff(before if old else None, after, name, " ".join(remarks)))


def diff_of_bytes(before: bytes | None, after: bytes | None, path: Path) -> str:
    """Blocks. Raises a FileError for a binary file."""
    old = TextFile.decode(before or b"", path)
    new = old.reread(after or b"", path) if old.guessed else TextFile.decode(after or b"", path)
    return revision_diff(old, new, path.name)


def with_lines_from(before: bytes, old: slice, now: bytes, new: slice) -> bytes:
    """`now`, with its lines `new` put back as the lines `old` of `before`."""
    was, lines = (split_lines(data.decode("latin-1")) for data in (before, now))
    is_same_encoding = marked_encoding(before) == marked_encoding(now) in (None, "utf-8")
    if not is_same_encoding or (
        _is_legacy(before) != _is_legacy(now) and not (before.isascii() or now.isascii())
    ):
        raise FileError("A hunk of a file in this encoding cannot be reverted.", "Revert the whole file.")
    lines[new] = was[old]
    return "".join(lines).encode("latin-1")


def _is_legacy(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() != data
