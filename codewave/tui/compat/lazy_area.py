"""Draws code at a cost that follows the lines in view. Textual's text area goes over the whole file."""

from textual.geometry import Region
from textual.strip import Strip
from textual.widgets.text_area import DocumentNavigator, WrappedDocument

from codewave.tui.typing_area import TypingArea

_ROWS_BEYOND_VIEW = 10


class Unwrapped(WrappedDocument):
    @property
    def height(self) -> int:
        return self.document.line_count

    def wrap(self, width: int, tab_width: int | None = None) -> None:
        if len(self._wrap_offsets) != self.document.line_count:
            super().wrap(width, tab_width)


class LazyArea(TypingArea):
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
            self._colour(range(max(0, top - _ROWS_BEYOND_VIEW), top + self.size.height + _ROWS_BEYOND_VIEW))
        return super().render_lines(crop)

    def hold(self, wrapped: Unwrapped) -> None:
        self.wrapped_document, self.document = wrapped, wrapped.document
        self.navigator = DocumentNavigator(wrapped)
        self.forget_colours()

    def forget_colours(self) -> None:
        self._line_cache.clear()
        self._coloured, self._whole = range(0), None

    _build_highlight_map = forget_colours  # Textual calls it after each edit.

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
