"""The units of drawing. Each is small enough to draw within a frame, and is its own cache key."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip

from codewave.tui.chat.diffs import TWO_COLUMNS_FROM, DiffLine, draw_row, rows_of
from codewave.tui.chat.ink import BLANK, Ink, Line
from codewave.tui.chat.links import link_to, mark_targets
from codewave.tui.chat.markdown import draw_code, draw_markdown
from codewave.tui.text import log_text, one_line, safe

MOST_LINES = 50
MOST_CHARACTERS = 4000


def cut(text: str) -> Iterator[str]:
    """Stretches that fit a part, ended at a newline, else at a space, else anywhere."""
    start = 0
    while True:
        window = text[start : start + MOST_CHARACTERS]
        lines = window.split("\n", MOST_LINES)
        if len(lines) <= MOST_LINES and start + len(window) == len(text):
            yield window
            return
        end = len(window) - len(lines[-1]) if len(lines) > 1 else window.rfind(" ") + 1 or len(window)
        yield window[:end].removesuffix("\n")
        start += end


@dataclass(frozen=True, slots=True)
class Part:
    """As it is, a blank line."""

    source: str = ""

    @property
    def words(self) -> str:
        """What a search may find in it."""
        return self.source

    def draw(self, width: int, ink: Ink) -> list[Line]:
        return [BLANK]


GAP = Part()


@dataclass(frozen=True, slots=True)
class Prose(Part):
    indent: int = 0

    def draw(self, width: int, ink: Ink) -> list[Line]:
        return draw_markdown(self.source, self.indent, width, ink)


@dataclass(frozen=True, slots=True)
class Code(Part):
    language: str = ""
    indent: int = 0

    def draw(self, width: int, ink: Ink) -> list[Line]:
        return draw_code(self.source, self.language, Segment(" " * self.indent), width, ink)


@dataclass(frozen=True, slots=True)
class Plain(Part):
    colour: str = "plain"
    mark: str = ""
    mark_colour: str = ""
    shaded: bool = False

    def draw(self, width: int, ink: Ink) -> list[Line]:
        fill = ink["shade" if self.shaded else "plain"]
        text = mark_targets(Text(safe(self.source), ink[self.colour]))
        mark = Segment(self.mark, ink[self.mark_colour or self.colour] + fill)
        return ink.wrap(text, width, mark, Segment(" " * len(self.mark), fill), fill)


@dataclass(frozen=True, slots=True)
class Output(Part):
    """What a program printed. `clipped` lines are cut short, so that a live tail keeps its height."""

    colour: str = "muted"
    clipped: bool = False

    def draw(self, width: int, ink: Ink) -> list[Line]:
        lines = mark_targets(log_text(self.source)).split(allow_blank=True)
        for line in lines:
            line.style = ink[self.colour]
            if self.clipped:
                line.truncate(max(1, width - 4), overflow="ellipsis")
        return [drawn for line in lines for drawn in _behind_bar(line, width, ink)]


@dataclass(frozen=True, slots=True)
class Diff(Part):
    """`digits` and `is_two_sided` are those of the whole diff, of which these are some lines."""

    lines: tuple[DiffLine, ...] = ()
    digits: int = 1
    is_two_sided: bool = False

    @property
    def words(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def draw(self, width: int, ink: Ink) -> list[Line]:
        rows = rows_of(self.lines, self.is_two_sided and width >= TWO_COLUMNS_FROM)
        return [
            line._replace(strip=Strip([Segment("  "), *line.strip]), start=line.start + 2)
            for row in rows
            for line in draw_row(row, width - 2, self.digits, ink)
        ]


@dataclass(frozen=True, slots=True)
class Header(Part):
    """Always one line: the subject in `source` gives way to the name and the facts."""

    name: str = ""
    mark: str = ""
    colour: str = "muted"
    name_colour: str = "bold"
    facts: str = ""
    target: str = ""

    @property
    def words(self) -> str:
        return f"{self.name} {self.source}  {self.facts}"

    def draw(self, width: int, ink: Ink) -> list[Line]:
        room = max(2, width - 2)
        text = Text.assemble((one_line(self.name), ink[self.name_colour]))
        facts = Text(f"  {self.facts}" if self.facts else "", ink["muted"])
        if self.source:
            text.append(" ")
            text.append(one_line(self.source), link_to(self.target) if self.target else None)
        text.truncate(max(room // 2, room - facts.cell_len), overflow="ellipsis")
        text.append(facts)
        text.truncate(room, overflow="ellipsis")
        return ink.wrap(text, width, Segment(f"{self.mark} ", ink[self.colour]))


def _behind_bar(text: Text, width: int, ink: Ink) -> list[Line]:
    bar = Segment("  │ ", ink["faint"])
    return ink.wrap(text, width, bar, bar)
