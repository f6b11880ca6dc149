"""What the prompt box and the editor share."""

from rich.cells import split_graphemes
from textual.widgets import TextArea
from textual.widgets.text_area import Location


class TypingArea(TextArea):
    """The cursor and Backspace take a letter with its marks, or a joined emoji, as one character."""

    DEFAULT_CSS = """
    TypingArea:light .text-area--cursor { color: $background; background: $foreground; }
    """

    def get_cursor_left_location(self) -> Location:
        row, column = super().get_cursor_left_location()
        return row, self._character_at(row, column)[0]

    def get_cursor_right_location(self) -> Location:
        row, column = super().get_cursor_right_location()
        start, end = self._character_at(row, column)
        return row, column if start == column else end

    def _character_at(self, row: int, column: int) -> tuple[int, int]:
        line = self.document[row]
        if line[column : column + 1].isascii():
            return column, column
        # A tab has no width of its own, so it would count as a mark on the letter before it.
        spans, _ = split_graphemes(line.replace("\t", " "))
        return next(((start, end) for start, end, _ in spans if start <= column < end), (column, column))
