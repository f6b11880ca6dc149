"""Colours code, by its grammar or else by a lexer, in the app's theme, and marks its gutter."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.theme import Theme
from textual.widgets.text_area import Document, Edit, EditResult, SyntaxAwareDocument, TextAreaTheme

from codewave.protocol.languages import Problem
from codewave.tui.chat.highlight import Highlighter
from codewave.tui.chat.ink import theme_style
from codewave.tui.compat.lazy_area import LazyArea, ParsedDocument, Unwrapped
from codewave.tui.files.editor.disk_text import as_signs

# Colouring takes quadratic time on a line, as in minified code.
LONGEST_COLOURED_LINE = 2000
_SUFFIXES = {
    "bash": "sh bash",
    "css": "css tcss",
    "go": "go",
    "html": "html htm",
    "java": "java",
    "javascript": "js mjs cjs jsx",
    "json": "json",
    "markdown": "md markdown",
    "python": "py pyi",
    "rust": "rs",
    "sql": "sql",
    "toml": "toml",
    "xml": "xml svg",
    "yaml": "yaml yml",
}
_CAPTURES = {
    "muted": "comment",
    "primary": "keyword keyword.function keyword.return keyword.operator conditional repeat exception include"
    " tag heading link.uri json.label yaml.field toml.type css.property",
    "accent": "function method class type type.class",
    "success": "string string.documentation inline_code",
    "warning": "number float boolean constant.builtin json.null toml.datetime",
}
LineChange = Literal["added", "changed", "removed"]
PROBLEM_COLOURS = {"error": "error", "warning": "warning", "hint": "primary"}
_CHANGE_MARKS = {"added": ("▎", "success"), "changed": ("▎", "warning"), "removed": ("▔", "error")}


class PaintedArea(LazyArea):
    def __init__(self, path: Path) -> None:
        super().__init__(language=grammar_of(path), soft_wrap=False, show_line_numbers=True, compact=True)
        self.cursor_blink = False
        self._path, self._lexer, self._highlighter = path, "", Highlighter()
        self.problems: Sequence[Problem] = ()
        self._worst: dict[int, Problem] = {}
        self._changes: Mapping[int, LineChange] = {}

    def mark(
        self, *, problems: Sequence[Problem] | None = None, changes: Mapping[int, LineChange] | None = None
    ) -> None:
        """In the gutter, between each number and its line."""
        was = self._worst, self._changes
        if problems is not None:
            mildest_first = sorted(problems, key=lambda each: -list(PROBLEM_COLOURS).index(each.severity))
            self.problems, self._worst = problems, {problem.line: problem for problem in mildest_first}
        self._changes = self._changes if changes is None else changes
        if was != (self._worst, self._changes):
            self.refresh()

    def problem_on(self, row: int) -> Problem | None:
        return self._worst.get(row)

    async def fill(self, text: str) -> None:
        """Gives it its first text, before it is mounted."""

        def parse() -> Unwrapped:
            if _can_be_coloured(text) and isinstance(self.document, SyntaxAwareDocument):
                return Unwrapped(ParsedDocument(text, self.document.language))
            return Unwrapped(Document(text))

        self.hold(await asyncio.to_thread(parse))

    def edit(self, edit: Edit) -> EditResult:
        if self.is_syntax_aware and not _can_be_coloured(edit.text):
            self.hold(Unwrapped(Document(self.text)))
        return super().edit(edit)

    def on_mount(self) -> None:
        self._match_theme()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._match_theme())
        if not self.language:
            self.run_worker(self._load_lexer())

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if self._lexer:
            start = 0
            for piece, colour in self._highlighter.pieces(line.plain, self._lexer):
                line.stylize(self._looks.syntax_styles.get(colour, ""), start, start := start + len(piece))
        return line

    def render_line(self, y: int) -> Strip:
        strip, row = super().render_line(y), y + self.scroll_offset.y
        if not strip.text.isascii():
            strip = Strip([Segment(as_signs(text), style) for text, style, _ in strip], strip.cell_length)
        problem, change = self._worst.get(row), self._changes.get(row)
        if not (problem or change) or row >= self.document.line_count:
            return strip
        number, blank, code = (
            *strip.divide([self.gutter_width - 2, self.gutter_width]),
            strip.crop(self.gutter_width),
        )
        signs = [
            ("●", PROBLEM_COLOURS[problem.severity]) if problem else None,
            _CHANGE_MARKS.get(change or ""),
        ]
        ground = next(iter(blank)).style or Style()
        marks = [
            Segment(sign[0], ground + theme_style(self.app.theme_variables, sign[1]))
            if sign
            else Segment(" ", ground)
            for sign in signs
        ]
        return Strip([*number, *marks, *code], strip.cell_length)

    def _match_theme(self) -> None:
        self._looks = syntax_theme(self.app.current_theme)
        self.register_theme(self._looks)
        self.theme = "css"  # Setting the same name again would change nothing.
        self.theme = "app"

    async def _load_lexer(self) -> None:
        if name := await asyncio.to_thread(lexer_name_of, self._path):
            await asyncio.to_thread(self._highlighter.load, name)
            self._lexer = name
            self.forget_colours()
            self.refresh()


def _can_be_coloured(text: str) -> bool:
    return max(map(len, text.split("\n"))) <= LONGEST_COLOURED_LINE


def grammar_of(path: Path) -> str | None:
    return next((name for name, suffixes in _SUFFIXES.items() if path.suffix[1:] in suffixes.split()), None)


def lexer_name_of(path: Path) -> str:
    """For a file without a grammar. Blocks."""
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path.name)
    return lexer.aliases[0] if lexer and lexer.aliases else ""


def syntax_theme(theme: Theme) -> TextAreaTheme:
    """Its styles go by a grammar's captures, and by the names that a `Highlighter` gives."""
    variables = theme.to_color_system().generate() | {"muted": theme.variables["text-muted"]}
    styles = {
        capture: theme_style(variables, colour)
        for colour, captures in _CAPTURES.items()
        for capture in (colour, *captures.split())
    }
    line = Style(bgcolor=theme_style(variables, "surface").color)
    return TextAreaTheme("app", cursor_line_style=line, syntax_styles=styles | {"bold": Style(bold=True)})
