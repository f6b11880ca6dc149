"""Draws code at a cost that follows the lines in view. Textual's text area goes over the whole file."""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Self

from rich.cells import cell_len
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.timer import Timer
from textual.widgets.text_area import (
    DocumentNavigator,
    Edit,
    EditResult,
    Location,
    SyntaxAwareDocument,
    WrappedDocument,
)

from codewave.tui.typing_area import TypingArea

_ROWS_BEYOND_VIEW = 10
_SECONDS_UNTIL_PARSING = 0.08
# A new width costs a layout, so the longest line grows in steps.
_SPARE_COLUMNS = 40
# An edited tree has its nodes moved already, which is good enough for one frame.
_NO_PARSER: Any = SimpleNamespace(parse=lambda _read, tree: tree)


class ParsedDocument(SyntaxAwareDocument):
    @contextlib.contextmanager
    def putting_off_parsing(self) -> Iterator[None]:
        parser, self._parser = self._parser, _NO_PARSER
        try:
            yield
        finally:
            self._parser = parser

    def parse(self) -> None:
        self._syntax_tree = self._parser.parse(self._read_callable, self._syntax_tree)

    def _location_to_byte_offset(self, location: Location) -> int:
        row, column = location
        last = self.lines[row][:column] if row < self.line_count else ""
        return len(self.newline.join([*self.lines[:row], last]).encode())


class Unwrapped(WrappedDocument):
    @property
    def height(self) -> int:
        return self.document.line_count

    def wrap(self, width: int, tab_width: int | None = None) -> None:
        if len(self._wrap_offsets) != self.document.line_count:
            super().wrap(width, tab_width)


class LazyArea(TypingArea):
    """An edit within one line redraws only that, and the file is parsed just after."""

    _typed_row: int | None = None
    _parsing: Timer | None = None
    _coloured = range(0)
    _whole: str | None = None

    @property
    def text(self) -> str:
        if self._whole is None:
            self._whole = self.document.text
        return self._whole

    @text.setter
    def text(self, value: str) -> None:
        self.load_text(value)

    def render_lines(self, crop: Region) -> list[Strip]:
        top = self.scroll_offset.y
        if top not in self._coloured or top + self.size.height not in self._coloured:
            self._coloured = range(
                max(0, top - _ROWS_BEYOND_VIEW), top + self.size.height + _ROWS_BEYOND_VIEW
            )
            self._highlights.clear()
            self._colour(self._coloured)
        return super().render_lines(crop)

    def hold(self, wrapped: Unwrapped) -> None:
        self.wrapped_document, self.document = wrapped, wrapped.document
        self.navigator = DocumentNavigator(wrapped)
        self.forget_colours()

    def forget_colours(self) -> None:
        self._line_cache.clear()
        self._coloured, self._whole = range(0), None

    def edit(self, edit: Edit) -> EditResult:
        row, document = edit.top[0], self.document
        if {place[0] for place in (edit.bottom, *self.selection)} != {row} or not edit.text.isprintable():
            return super().edit(edit)
        bracket, self._typed_row = self._matching_bracket_location, row
        try:
            if not isinstance(document, ParsedDocument):
                return super().edit(edit)
            if self._parsing:
                self._parsing.stop()
            self._parsing = self.set_timer(_SECONDS_UNTIL_PARSING, self._parse)
            with document.putting_off_parsing():
                return super().edit(edit)
        finally:
            self._typed_row = None
            for place in filter(None, (bracket, self._matching_bracket_location, edit.top)):
                self.refresh_lines(place[0])

    def refresh(self, *regions: Region, **options: Any) -> Self:
        if self._typed_row is not None and not regions and not options.get("layout"):
            return self
        return super().refresh(*regions, **options)

    def _build_highlight_map(self) -> None:
        """Textual calls it after each edit."""
        coloured = self._coloured
        self.forget_colours()
        if (row := self._typed_row) is not None:
            self._coloured = coloured
            self._colour(range(row, row + 1))

    def _refresh_size(self) -> None:
        if self._typed_row is None:
            super()._refresh_size()
            return
        width = cell_len(self.document[self._typed_row].expandtabs(self.indent_width)) + self.gutter_width + 1
        if width > self.virtual_size.width:
            self.virtual_size = Size(width + _SPARE_COLUMNS, self.virtual_size.height)
            self._refresh_scrollbars()

    def _parse(self) -> None:
        self._parsing = None
        if isinstance(self.document, ParsedDocument):
            self.document.parse()
            was = dict(self._highlights)
            self._colour(self._coloured)
            self._line_cache.clear()
            for row in self._coloured:
                if sorted(was.get(row, ()), key=str) != sorted(self._highlights.get(row, ()), key=str):
                    self.refresh_lines(row)

    def _colour(self, rows: range) -> None:
        for row in rows:
            self._highlights.pop(row, None)
        if not self._highlight_query:
            return
        captures = self.document.query_syntax_tree(self._highlight_query, (rows.start, 0), (rows.stop, 0))
        for name, nodes in captures.items():
            for node in nodes:
                (first, start), (last, end) = node.start_point, node.end_point
                for row in range(max(first, rows.start), min(last + bool(end), rows.stop)):
                    self._highlights[row].append((start * (row == first), end if row == last else None, name))
