"""The one way in which a diff is read and drawn: in the chat, in a question and in the review."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from codewave.files.hunks import HUNK_HEADER
from codewave.tui.chat.highlight import LONGEST_LINE, language_of_file
from codewave.tui.chat.ink import Ink, Line
from codewave.tui.text import exact_lines

TWO_COLUMNS_FROM = 120
REMARK, HEADING, COMMENT = "\\", "=", "#"
_PIECE_CHARACTERS = 2000
_LEAST_LIKENESS = 0.4
_WORDS = re.compile(r"\w+|\s+|.")
_GIT_HEADER = re.compile(r"(?:index|similarity index|rename from|rename to|\w+ mode|\w+ file mode) ")
_LOOKS = {"+": ("success", "added"), "-": ("error", "removed")}
_WORDING = {REMARK: "muted", HEADING: "bold", COMMENT: "warning"}


class DiffLine(NamedTuple):
    """`mark` is a diff's own or one of ours. `rival` is the line that a changed one replaces, or becomes."""

    mark: str
    text: str
    old: int = 0
    new: int = 0
    hunk: int = -1
    language: str = ""
    rival: str | None = None

    @property
    def is_change(self) -> bool:
        return self.mark in "+-"


# One line, or two side by side, of which one may be missing.
DiffRow = tuple[DiffLine | None, ...]


def read_diff(diff: str, name: str = "", *, headings: bool = False) -> list[DiffLine]:
    """`name` chooses the colours until a header does. With `headings`, each file's name shows."""
    source = diff.removesuffix("\n").split("\n") if diff else []
    lines: list[DiffLine] = []
    language, old, new, hunk, gap = language_of_file(name), 0, 0, -1, False
    # Where every line ends so, the sign of it would say nothing.
    is_crlf = "\n-" not in re.sub(r"\n[-+ ].*\r(?=\n|\Z)|\n(?:--- |\+\+\+ )", "", diff).replace("\n+", "\n-")
    headers = _header_places(source)
    for place, text in enumerate(source):
        if place in headers:
            if name := headers[place]:
                language, gap = language_of_file(name.partition(" (")[0]), False
                lines += [DiffLine(HEADING, exact_lines(name)[0])] * headings
        elif found := HUNK_HEADER.match(text):
            old, new, hunk = int(found[1]), int(found[3]), hunk + 1
            if remark := f"{'⋯' * gap} {exact_lines(found[5].rstrip())[0]}".strip():
                lines.append(DiffLine(REMARK, remark, hunk=hunk))
            gap = True
        elif text[:1] in ("+", "-", " "):
            mark, shown = text[0], exact_lines(text[1:].removesuffix("\r" * is_crlf))[0]
            numbers = old * (mark != "+"), new * (mark != "-")
            for start in range(0, len(shown) or 1, _PIECE_CHARACTERS):
                piece = shown[start : start + _PIECE_CHARACTERS]
                lines.append(DiffLine(mark, piece, *((0, 0) if start else numbers), hunk, language))
            old, new = old + (mark != "+"), new + (mark != "-")
        elif text:
            remark = "This is a binary file." if text.startswith("Binary files ") else text.lstrip("\\ ")
            lines.append(DiffLine(REMARK, exact_lines(remark)[0], hunk=hunk))
    return _with_rivals(lines)


def number_width(lines: Iterable[DiffLine]) -> int:
    return len(str(max((max(line.old, line.new) for line in lines), default=0)))


def is_two_sided(lines: Iterable[DiffLine]) -> bool:
    return {"+", "-"} <= {line.mark for line in lines}


def rows_of(lines: Sequence[DiffLine], side_by_side: bool) -> list[DiffRow]:
    if not side_by_side:
        return [(line,) for line in lines]
    rows: list[DiffRow] = []
    for is_change, run in itertools.groupby(lines, lambda line: line.is_change):
        if is_change:
            changed = list(run)
            rows += itertools.zip_longest(*([line for line in changed if line.mark == m] for m in "-+"))
        else:
            rows += [(line, line) if line.mark == " " else (line,) for line in run]
    return rows


def height_of(row: DiffRow, width: int, digits: int, ink: Ink) -> int:
    room = _column_width(row, width) - digits - 3
    fits = all(line is None or cell_len(line.text) <= room for line in row)
    return 1 if fits else len(draw_row(row, width, digits, ink, coloured=False))


def draw_row(row: DiffRow, width: int, digits: int, ink: Ink, *, coloured: bool = True) -> list[Line]:
    width = _column_width(row, width)
    sides = [
        _draw_line(
            line, line.old if len(row) > side + 1 else line.new or line.old, width, digits, ink, coloured
        )
        if line
        else []
        for side, line in enumerate(row)
    ]
    if len(sides) == 1:
        return sides[0]
    lines, blank = [], Line(Strip([]))
    for left, right in itertools.zip_longest(*sides, fillvalue=blank):
        strip = Strip([*left.strip.adjust_cell_length(width), Segment(" │ ", ink["faint"]), *right.strip])
        lines.append(Line(strip, strip.text))
    return lines


def _column_width(row: DiffRow, width: int) -> int:
    return width if len(row) == 1 else (width - 3) // 2


def _draw_line(line: DiffLine, number: int, width: int, digits: int, ink: Ink, coloured: bool) -> list[Line]:
    if wording := _WORDING.get(line.mark):
        margin = "" if line.mark == HEADING else f"{'':{digits}} {'✎' if line.mark == COMMENT else ' '} "
        return ink.wrap(Text(line.text, ink[wording]), width, Segment(margin, ink[wording]))
    colour, ground = _LOOKS.get(line.mark, ("muted", "plain"))
    text = Text(line.text)
    if coloured:
        start = 0
        for piece, style in ink.highlighter.pieces(line.text, line.language):
            text.stylize(ink[style], start, start := start + len(piece))
        for span in _changed_spans(line.text, line.rival):
            text.stylize(ink[f"{ground}_word"], *span)
    looks: Style = ink[colour] + ink[ground]
    first, rest = (Segment(f"{label:>{digits}} {line.mark} ", looks) for label in (number or "", ""))
    return ink.wrap(text, width, first, rest, ink[ground])


def _changed_spans(text: str, rival: str | None) -> Iterator[tuple[int, int]]:
    """None where the lines have so little in common that marks would only add noise."""
    if rival is None or max(len(text), len(rival)) > LONGEST_LINE:
        return
    words, others = _WORDS.findall(text), _WORDS.findall(rival)
    starts = [0, *itertools.accumulate(map(len, words))]
    codes = difflib.SequenceMatcher(None, words, others, autojunk=False).get_opcodes()
    same = "".join(text[starts[a] : starts[b]] for tag, a, b, _, _ in codes if tag == "equal")
    if 2 * len(same.strip()) >= _LEAST_LIKENESS * (len(text.strip()) + len(rival.strip())):
        yield from ((starts[a], starts[b]) for tag, a, b, _, _ in codes if tag != "equal" and a < b)


def _with_rivals(lines: list[DiffLine]) -> list[DiffLine]:
    for _, run in itertools.groupby(range(len(lines)), lambda place: lines[place].is_change):
        places = list(run)
        for old, new in zip(*([p for p in places if lines[p].mark == m] for m in "-+"), strict=False):
            lines[old] = lines[old]._replace(rival=lines[new].text)
            lines[new] = lines[new]._replace(rival=lines[old].text)
    return lines


def _header_places(source: Sequence[str]) -> dict[int, str]:
    """The lines that are a file's header. The first of each has the file's name."""
    places: dict[int, str] = {}
    owed = 0
    for place, text in enumerate(source):
        if found := HUNK_HEADER.match(text):
            owed = int(found[2] or 1) + int(found[4] or 1)
        elif owed > 0 and text[:1] in ("+", "-", " "):  # A removed `-- x` must not pass for a header.
            owed -= 2 if text[0] == " " else 1
        elif text.startswith("diff --git "):
            both, following = text.removeprefix("diff --git "), "".join(source[place + 1 : place + 2])
            state = " (new)" * following.startswith("new file") + " (deleted)" * following.startswith(
                "deleted"
            )
            places[place] = both[: len(both) // 2].replace("a/", "", 1) + state
        elif place - 1 in places and _GIT_HEADER.match(text):
            places[place] = ""
        elif text.startswith("--- ") and "".join(source[place + 1 : place + 2]).startswith("+++ "):
            is_named = place - 1 in places and not source[place - 1].startswith("+++ ")
            places |= {place: "" if is_named else source[place + 1][4:].removeprefix("b/"), place + 1: ""}
    return places
