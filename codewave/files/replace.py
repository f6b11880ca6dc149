"""Replaces text whatever the line ends, and explains a search that fails."""

import difflib
import re

from codewave.errors import FileError
from codewave.files.diff import compare, split_lines
from codewave.files.text import printable

_SHOWN_LINES = 12
_SHOWN_WIDTH = 300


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
        raise FileError("old_string is not in the file.", _nearest(flat, old))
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
        nearest = line_end if line_end < len(text) else last_end
        return keep_line_ends(match[0], new, "\r\n" if text[nearest - 1 : nearest] == "\r" else "\n")

    last_end = text.rfind("\n")
    return re.subn(r"\r?\n".join(map(re.escape, old.split("\n"))), substitute, text)


def _places(text: str, old: str) -> str:
    lines, numbers = text.split("\n"), list[int]()
    position = text.find(old)
    while position >= 0 and len(numbers) < _SHOWN_LINES:
        numbers.append(text.count("\n", 0, position + len(old) - len(old.lstrip("\n"))))
        position = text.find(old, position + 1)
    return _numbered(lines, list(dict.fromkeys(numbers))) + ("\n…" if position >= 0 else "")


def _nearest(text: str, old: str) -> str:
    """Shows the place that was probably meant, from where it first differs."""
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    start = _likeliest_start(
        [" ".join(line.split()) for line in lines], [" ".join(w.split()) for w in wanted]
    )
    if start is None:
        return "Nothing there is close to it. Read the file again."
    pairs = list(zip(lines[start:], wanted, strict=False))
    differs = next((i for i, (line, want) in enumerate(pairs) if line != want), 0)
    shown = range(start + max(0, differs - 2), start + len(pairs))[:_SHOWN_LINES]
    hint = ""
    if pairs[differs][0].split() == pairs[differs][1].split():
        exact = pairs[differs][0][:_SHOWN_WIDTH]
        hint = f"\nLine {start + differs + 1} differs in tabs or spaces. It is exactly {exact!r}."
    return f"The closest text is:\n{_numbered(lines, list(shown))}{hint}"


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    places: dict[str, list[int]] = {line: [] for line in wanted if line}
    for number, line in enumerate(lines):
        if line in places and len(places[line]) < 100:
            places[line].append(number)
    votes: dict[int, int] = {}
    for offset, line in enumerate(wanted):
        for number in places.get(line, ()):
            votes[max(0, number - offset)] = votes.get(max(0, number - offset), 0) + len(line)
    if votes:
        return max(votes, key=votes.__getitem__)
    longest = max(wanted, key=len)
    if not longest:
        return None
    holder = next((number for number, line in enumerate(lines) if longest in line), None)
    if holder is None:
        starts = [line[:_SHOWN_WIDTH] for line in lines[:5000]]
        close = difflib.get_close_matches(longest[:_SHOWN_WIDTH], starts, 1)
        holder = starts.index(close[0]) if close else None
    return None if holder is None else max(0, holder - wanted.index(longest))


def _numbered(lines: list[str], indexes: list[int]) -> str:
    return printable("\n".join(f"{index + 1}\t{lines[index][:_SHOWN_WIDTH]}" for index in indexes))
