"""The theme's colours as styles, and the wrapping of styled text into screen lines."""

from collections.abc import Mapping
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.color import Color
from textual.strip import Strip

from codewave.tui.chat.highlight import Highlighter

COLOURS = ("primary", "accent", "success", "warning", "error", "foreground")
PLAIN = Style()
_GROUNDS = {"added": "success", "removed": "error"}


class Line(NamedTuple):
    """`text` is what a copy takes; it begins at the strip's character `start`, and `glue` follows it."""

    strip: Strip
    text: str = ""
    start: int = 0
    glue: str = "\n"


BLANK = Line(Strip([], 0))


def theme_style(variables: Mapping[str, str], name: str) -> Style:
    return Style(color=Color.parse(variables[name]).rich_color)


class Ink:
    """Index it with a theme variable, or with muted, faint, shade, bold, plain, or a diff's grounds."""

    def __init__(self, variables: Mapping[str, str], background: Color, highlighter: Highlighter) -> None:
        self.variables = variables
        self.highlighter = highlighter
        self.console = Console(color_system=None, markup=False, emoji=False, highlight=False, width=1000)
        self._styles = {name: theme_style(variables, name) for name in COLOURS}
        self._styles |= {"plain": PLAIN, "bold": Style(bold=True)}
        foreground = Color.parse(variables["foreground"])
        if foreground.ansi is None and background.ansi is None:
            self._styles |= {
                "muted": Style(color=(background + Color.parse(variables["foreground-muted"])).rich_color),
                "faint": Style(color=background.blend(foreground, 0.3).rich_color),
                "shade": Style(bgcolor=background.blend(foreground, 0.06).rich_color),
            }
            for name, colour in _GROUNDS.items():
                for kind, strength in ((name, 0.12), (f"{name}_word", 0.3)):
                    ground = background.blend(Color.parse(variables[colour]), strength)
                    self._styles[kind] = Style(bgcolor=ground.rich_color)
        else:  # The terminal's own colours are unknown, so they cannot be mixed.
            self._styles |= {"muted": Style(dim=True), "faint": Style(dim=True), "shade": PLAIN}
            for name in _GROUNDS:
                self._styles |= {name: PLAIN, f"{name}_word": Style(underline=True)}

    def __getitem__(self, name: str) -> Style:
        return self._styles[name]

    def wrap(
        self,
        text: Text,
        width: int,
        first: Segment,
        rest: Segment | None = None,
        fill: Style | None = None,
    ) -> list[Line]:
        """The lines begin with the equally wide margins `first` and `rest`; `fill` shades them."""
        room = max(2, width - cell_len(first.text))
        margin, lines = first, []
        for whole in text.split(allow_blank=True) if "\n" in text.plain else [text]:
            source, end = whole.plain, 0
            pieces = [whole] if cell_len(source) <= room else whole.wrap(self.console, room, overflow="fold")
            for number, piece in enumerate(pieces, 1):
                end += len(piece.plain)
                following = source.find(pieces[number].plain, end) if number < len(pieces) else None
                glue = "\n" if following is None else source[end : max(end, following)]
                end += len(glue)
                strip = Strip(self._segments(piece))
                if fill:
                    strip = strip.extend_cell_length(room).apply_style(fill)
                lines.append(Line(Strip([margin, *strip]), piece.plain, len(margin.text), glue))
                margin = rest or Segment(" " * cell_len(first.text))
        return lines

    def _segments(self, text: Text) -> list[Segment]:
        if not text.spans:  # Rich leaves out the style of a text that has no spans.
            return [Segment(text.plain, self.console.get_style(text.style or PLAIN))]
        return list(text.render(self.console))
