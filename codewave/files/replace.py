"""Replaces text whatever the line ends, and explains a search that fails."""

import re

from codewave.errors import FileError
from codewave.files.diff import compare, split_lines
from codewave.files.near_miss import SHOWN_LINES, nearest, numbered


def flatten(text: str) -> str:
    return text.replace("\r\n", "\n")


def keep_line_ends(old: str, new: str, usual: str = "\n") -> str:
    """Gives each line of `new` the end of the line of `old` that it keeps, replaces or follows."""
    new, windows_ends = flatten(new), old.count("\r\n")
    if "\n" not in old:
        return new.replace("\n", usual)
    if windows_ends in (0, old.count("\n")):
        return new.replace("\n", "\r\n" if windows_ends else "\n")
    ends, lines = re.findall(r"\r?\n", old), split_lines(new)
    for _, old_start, old_end, new_start, new_end in compare(split_lines(flatten(old)), lines):
        for step in range(new_end - new_start):
            source = max(0, min(old_start + step, old_end - 1, len(ends) - 1))
            lines[new_start + step] = lines[new_start + step].replace("\n", ends[source])
    return "".join(lines)


def replace(text: str, old: str, new: str, every: bool) -> tuple[str, int]:
    """The changed text, and how many places changed."""
    flat, old = flatten(text), flatten(old)
    if (first := flat.find(old)) < 0:
        raise FileError("old_string is not in the file.", nearest(flat, old))
    if not every and flat.find(old, first + 1) >= 0:
        raise FileError(
            f"old_string matches in several places:\n{_places(flat, old)}\n",
            "Add neighbouring lines to pick one, or set replace_all.",
        )
    if "\r\n" not in text:
        return text.replace(old, flatten(new)), text.count(old)
    line_end = -1

    def substitute(match: re.Match[str]) -> str:
        nonlocal line_end
        if line_end < match.end():
            found = text.find("\n", match.end())
            line_end = len(text) if found < 0 else found
        end = line_end if line_end < len(text) else last_end
        return keep_line_ends(match[0], new, "\r\n" if text[end - 1 : end] == "\r" else "\n")

    last_end = text.rfind("\n")
    return re.subn(r"\r?\n".join(map(re.escape, old.split("\n"))), substitute, text)


def _places(text: str, old: str) -> str:
    lines, numbers = text.split("\n"), list[int]()
    position = text.find(old)
    while position >= 0 and len(numbers) < SHOWN_LINES:
        numbers.append(text.count("\n", 0, position + len(old) - len(old.lstrip("\n"))))
        position = text.find(old, position + 1)
    return numbered(lines, list(dict.fromkeys(numbers))) + ("\n…" if position >= 0 else "")
