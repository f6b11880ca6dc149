"""A table with a cursor that draws only the rows in view."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.visual import Visual

from codewave.base.values import dataclass
from codewave.records import BackgroundTask, WorkflowStep
from codewave.tui.rows import Chooser

Row = TypeVar("Row", BackgroundTask, WorkflowStep)

_GAP = "  "


@dataclass(frozen=True)
class Column(Generic[Row]):
    """With no `width`, it takes the room that the others leave. It shows in tables `from_width` wide."""

    heading: str
    cell: Callable[[Row], Content | str]
    width: int | None = None
    right: bool = False
    from_width: int = 0
    tags: Callable[[Row], list[str]] | None = None

    def draw(self, row: Row | None, width: int) -> Content:
        content = Content.assemble(self.heading if row is None else self.cell(row))
        if row is not None and self.tags:
            tags, room = "", width - min(content.cell_length, width // 2)
            for tag in self.tags(row):
                tags += f" {tag}" if len(tags) + len(tag) < room else ""
            content = content.truncate(width - len(tags), ellipsis=True) + Content.styled(
                tags, "$text-accent"
            )
        if self.right:
            content = content.pad_left(max(0, width - content.cell_length))
        return content.truncate(width, ellipsis=True, pad=True)


class Table(Chooser[Row]):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--heading", "table--cursor"}
    DEFAULT_CSS = """
    Table {
        height: auto;
        & > .table--heading { color: $text-muted; }
        & > .table--cursor { background: $panel; text-style: bold; }
    }
    """
    heading_rows = 1

    def __init__(self) -> None:
        super().__init__()
        self._columns: Sequence[Column[Row]] = ()

    def fill(self, rows: Sequence[Row], columns: Sequence[Column[Row]], select: str | None = None) -> None:
        """The cursor goes to the row whose id is `select`, or else stays with its row."""
        wanted = select or (self.chosen.id if self.chosen else None)
        self.rows, self._columns = rows, columns
        if self.virtual_size.height != len(rows) + 1:
            self.virtual_size = Size(0, len(rows) + 1)
            self.refresh(layout=True)
        nearest = max(0, min(self.cursor, len(rows) - 1))
        if (index := next((n for n, row in enumerate(rows) if row.id == wanted), nearest)) != self.cursor:
            self.choose(index)
            self.call_after_refresh(self.reveal_cursor)
        self.refresh()

    def on_resize(self) -> None:
        self.reveal_cursor()

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        if y == 0:
            line, style = self._line(None, width), self.get_visual_style("table--heading")
        elif index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        elif index == self.cursor:
            line, style = self._line(self.rows[index], width, "›"), self.get_visual_style("table--cursor")
        else:
            line, style = self._line(self.rows[index], width), self.visual_style
        return Visual.to_strips(self, line.truncate(width, pad=True), max(1, width), 1, style)[0]

    def _line(self, row: Row | None, width: int, pointer: str = " ") -> Content:
        columns = [column for column in self._columns if width >= column.from_width]
        spare = max(12, width - 1 - sum((column.width or 0) + len(_GAP) for column in columns))
        cells = Content(_GAP).join(column.draw(row, column.width or spare) for column in columns)
        return Content.assemble((pointer, "$text-accent"), " ", cells)
