"""The diff between two versions of a file, with what its lines alone would not show."""

from collections.abc import Sequence

from codewave.files.diff import compare, split_lines, unified_diff
from codewave.files.replace import flatten
from codewave.files.text import TextFile, printable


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
