"""What the prompt box and the editor share."""

from collections.abc import Callable
from functools import cache, cached_property

from rich.cells import split_graphemes
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import Location


class TypingArea(TextArea):
    """The cursor and Backspace take a letter with its marks, or a joined emoji, as one character."""

    DEFAULT_CSS = """
    TypingArea:light .text-area--cursor { color: $background; background: $foreground; }
    """

    @cached_property
    def _component_looks(self) -> Callable[..., Style]:
        return cache(super().get_component_rich_style)

    def get_component_rich_style(
        self, *names: str, partial: bool = False, default: Style | None = None
    ) -> Style:
        """Textual works these out anew after every key, which is a fifth of what a key costs."""
        return self._component_looks(*names, partial=partial, default=default)

    def render_lines(self, crop: Region) -> list[Strip]:
        """A frame may still ask for one that was just removed, whose styles are gone."""
        return super().render_lines(crop) if self.is_attached else [Strip.blank(crop.width)] * crop.height

    def notify_style_update(self) -> None:
        vars(self).pop("_component_looks", None)
        super().notify_style_update()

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
