"""Draws code at a cost that follows the lines in view. Textual's text area goes over the whole file.

It leans on private names of the text area, which is one reason for Textual's narrow pin.
"""

import asyncio
from pathlib import Path

from rich.segment import Segment
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets.text_area import (
    Document,
    DocumentNavigator,
    Edit,
    EditResult,
    SyntaxAwareDocument,
    WrappedDocument,
)

from codewave.tui.chat.highlight import Highlighter
from codewave.tui.files.editor.colours import grammar_of, lexer_name_of, syntax_theme
from codewave.tui.files.editor.disk_text import as_signs
from codewave.tui.typing_area import TypingArea

# Colouring takes quadratic time on a line, as in minified code.
LONGEST_COLOURED_LINE = 2000
_ROWS_BEYOND_VIEW = 10


class _Unwrapped(WrappedDocument):
    @property
    def height(self) -> int:
        return self.document.line_count

    def wrap(self, width: int, tab_width: int | None = None) -> None:
        if len(self._wrap_offsets) != self.document.line_count:
            super().wrap(width, tab_width)


class PaintedArea(TypingArea):
    def __init__(self, path: Path) -> None:
        self._coloured = range(0)
        self._whole: str | None = None
        super().__init__(language=grammar_of(path), soft_wrap=False, show_line_numbers=True, compact=True)
        self.cursor_blink = False
        self._path, self._lexer, self._highlighter = path, "", Highlighter()

    @property
    def text(self) -> str:
        if self._whole is None:
            self._whole = self.document.text
        return self._whole

    @text.setter
    def text(self, value: str) -> None:
        self.load_text(value)

    async def fill(self, text: str) -> None:
        """Gives it its first text, before it is mounted."""

        def parse() -> _Unwrapped:
            if _can_be_coloured(text) and isinstance(self.document, SyntaxAwareDocument):
                return _Unwrapped(SyntaxAwareDocument(text, self.document.language))
            return _Unwrapped(Document(text))

        self._hold(await asyncio.to_thread(parse))

    def edit(self, edit: Edit) -> EditResult:
        if self.is_syntax_aware and not _can_be_coloured(edit.text):
            self._hold(_Unwrapped(Document(self.text)))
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

    def render_lines(self, crop: Region) -> list[Strip]:
        top = self.scroll_offset.y
        if top not in self._coloured or top + self.size.height not in self._coloured:
            self._colour(range(max(0, top - _ROWS_BEYOND_VIEW), top + self.size.height + _ROWS_BEYOND_VIEW))
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        if strip.text.isascii():
            return strip
        return Strip([Segment(as_signs(text), style) for text, style, _ in strip], strip.cell_length)

    def _hold(self, wrapped: _Unwrapped) -> None:
        self.wrapped_document, self.document = wrapped, wrapped.document
        self.navigator = DocumentNavigator(wrapped)
        self._build_highlight_map()

    def _build_highlight_map(self) -> None:
        """Textual calls this after each edit."""
        self._line_cache.clear()
        self._coloured, self._whole = range(0), None

    def _colour(self, rows: range) -> None:
        self._coloured = rows
        self._highlights.clear()
        if not self._highlight_query:
            return
        captures = self.document.query_syntax_tree(self._highlight_query, (rows.start, 0), (rows.stop, 0))
        for name, nodes in captures.items():
            for node in nodes:
                (first, start), (last, end) = node.start_point, node.end_point
                for row in range(max(first, rows.start), min(last + bool(end), rows.stop)):
                    self._highlights[row].append((start * (row == first), end if row == last else None, name))

    def _match_theme(self) -> None:
        self._looks = syntax_theme(self.app.current_theme)
        self.register_theme(self._looks)
        self.theme = "css"  # Setting the same name again would change nothing.
        self.theme = "app"

    async def _load_lexer(self) -> None:
        if name := await asyncio.to_thread(lexer_name_of, self._path):
            await asyncio.to_thread(self._highlighter.load, name)
            self._lexer = name
            self._build_highlight_map()
            self.refresh()


def _can_be_coloured(text: str) -> bool:
    return max(map(len, text.split("\n"))) <= LONGEST_COLOURED_LINE
