"""Finds what a text that is not in a file was meant to be, and names the difference."""

import difflib
from collections import Counter

from codewave.files.look_alikes import first_difference, skeleton
from codewave.files.text import printable

SHOWN_LINES = 12

_SHOWN_WIDTH = 300
_PIECE = 3
_PLACES_OF_A_PIECE, _LINES_COMPARED = 1000, 20
_CLOSE = 0.6


def nearest(text: str, old: str) -> str:
    """Shows the place that was probably meant, from where it first differs."""
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    start = _likeliest_start([skeleton(line) for line in lines], [skeleton(want) for want in wanted])
    if start is None:
        return "Nothing there is close to it. Read the file again."
    pairs = list(zip(lines[start:], wanted, strict=False))
    # Its first line may begin within one of the file's, and its last may end so.
    parts = [(line, want, i == 0, i == len(wanted) - 1) for i, (line, want) in enumerate(pairs)]
    differs = next((i for i, part in enumerate(parts) if not _fits(*part)), None)
    shown = range(start + max(0, (differs or 0) - 2), start + len(pairs))[:SHOWN_LINES]
    hint = "" if differs is None else f"\nLine {start + differs + 1} {_how_it_differs(*parts[differs])}."
    return f"The closest text is:\n{numbered(lines, list(shown))}{hint}"


def numbered(lines: list[str], indexes: list[int]) -> str:
    return printable("\n".join(f"{index + 1}\t{lines[index][:_SHOWN_WIDTH]}" for index in indexes))


def _fits(line: str, want: str, is_first: bool, is_last: bool) -> bool:
    if is_first:
        return want in line if is_last else line.endswith(want)
    return line.startswith(want) if is_last else line == want


def _how_it_differs(line: str, want: str, is_first: bool, is_last: bool) -> str:
    if line.isascii() and want.isascii() and line.split() == want.split():
        return f"differs in tabs or spaces. It is exactly {line[:_SHOWN_WIDTH]!r}"
    if is_first:
        line = line[_place_in(line, want[:_SHOWN_WIDTH]) :]
    same = next((i for i, pair in enumerate(zip(line, want, strict=False)) if pair[0] != pair[1]), len(want))
    cut = max(0, min(same, len(line)) - _SHOWN_WIDTH // 2)
    line, want = line[cut : cut + _SHOWN_WIDTH], want[cut : cut + _SHOWN_WIDTH]
    if is_last:
        line = line[: _span(line, want)[1]]
    return f"differs: {first_difference(line, want, 'old_string')}"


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
    holder = _holder(lines, longest[:_SHOWN_WIDTH]) if longest else None
    return None if holder is None else max(0, holder - wanted.index(longest))


def _holder(lines: list[str], want: str) -> int | None:
    """The line of which a part is most like `want`."""
    text = "\n".join(lines)
    if (position := text.find(want)) >= 0:
        return text.count("\n", 0, position)
    likeness = {}
    for position in _starts(text, want):
        middle = min(position + len(want) // 2, len(text))
        around = text[max(0, position - _PIECE) : position + len(want) + _PIECE]
        start, end = _span(around, want)
        likeness[middle] = difflib.SequenceMatcher(None, around[start:end], want, False).ratio()
    best = max(likeness, key=likeness.__getitem__, default=None)
    return None if best is None or likeness[best] < _CLOSE else text.count("\n", 0, best)


def _starts(text: str, want: str) -> list[int]:
    """Where it may begin, the likeliest first. Each piece of it votes, and a rare one counts for more."""
    votes: Counter[int] = Counter()
    for offset in range(0, max(1, len(want) - _PIECE + 1), len(want) // 40 + 1):
        piece, found = want[offset : offset + _PIECE], list[int]()
        while (
            len(found) < _PLACES_OF_A_PIECE and (at := text.find(piece, found[-1] + 1 if found else 0)) >= 0
        ):
            found.append(at)
        votes.update({max(0, at - offset): _PLACES_OF_A_PIECE // len(found) for at in found})
    return [position for position, _ in votes.most_common(_LINES_COMPARED)]


def _place_in(line: str, want: str) -> int:
    near = max(0, next(iter(_starts(line, want)), 0) - _SHOWN_WIDTH // 10)
    return near + _span(line[near : near + _SHOWN_WIDTH * 2], want)[0]


def _span(line: str, want: str) -> tuple[int, int]:
    """The part of a short line that stands for `want`."""
    blocks = difflib.SequenceMatcher(None, line, want, False).get_matching_blocks()[:-1]
    if not (blocks := [block for block in blocks if block.size >= min(_PIECE, len(want))] or blocks):
        return 0, len(line)
    first, last = blocks[0], blocks[-1]
    return max(0, first.a - first.b), last.a + len(want) - last.b
