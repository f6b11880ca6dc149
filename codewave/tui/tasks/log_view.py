"""Wrapped lines of output, drawn through the line API, in which a `path:line` can be picked."""

import asyncio
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

_LOCATION = re.compile(
    r'File "(?P<quoted>[^"<]{1,500})", line (?P<line>\d{1,9})'
    r"|(?<![\w./~@+:-])(?P<path>[\w./~@+-]*(?:\.[A-Za-z]\w*|Makefile|Dockerfile))"
    r"(?::|\((?=\d+,\d+\)))(?P<number>\d{1,9})"
)

Lines = Callable[[], Iterable[Text]]


@dataclass(frozen=True)
class OpenLocation:
    """A place that a log names. The path is as the log has it, so it may be relative."""

    path: str
    line: int


@dataclass
class _Page:
    rows: list[Text] = field(default_factory=list)
    locations: list[OpenLocation] = field(default_factory=list)
    location_rows: dict[int, int] = field(default_factory=dict)


class LogView(ScrollView, can_focus=True):
    """It stays at the end while it is there. Scrolled up, it holds new output back until it returns."""

    DEFAULT_CSS = """
    LogView { overflow-x: hidden; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """

    class Changed(Message):
        """It paused or resumed, or its locations changed."""

    @dataclass
    class LocationClicked(Message):
        location: OpenLocation

    def __init__(self, *, links: bool, id: str) -> None:
        super().__init__(id=id)
        self._links = links
        self._page = _Page()
        self._shown: Lines = list
        self._latest: Lines = list
        self._picked: int | None = None
        self._width = 0
        self._scrolled_up = False

    @property
    def paused(self) -> bool:
        return self._scrolled_up or self._picked is not None

    @property
    def has_locations(self) -> bool:
        return bool(self._page.locations)

    @property
    def picked(self) -> OpenLocation | None:
        return None if self._picked is None else self._page.locations[self._picked]

    def show(self, lines: Lines) -> None:
        """`lines` is called off the event loop."""
        self._latest = lines
        if not self.paused:
            self._draw(lines)

    def clear(self) -> None:
        self._picked, self._scrolled_up = None, False
        self._put(_Page())
        self.show(list)

    def resume(self) -> None:
        self._picked, self._scrolled_up = None, False
        self._put(self._page)
        self.show(self._latest)

    def pick(self, step: int) -> None:
        """Starts at the last location in view, where a failure usually is, and steps from there."""
        if self._picked is None:
            bottom = self.scroll_offset.y + self.size.height
            self._picked = max((n for n, row in self._page.location_rows.items() if row < bottom), default=0)
        else:
            self._picked = (self._picked + step) % len(self._page.locations)
        row = Region(0, self._page.location_rows[self._picked], 1, 1)
        self.scroll_to_region(row, animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Changed())

    def action_scroll_end(self) -> None:
        self.resume()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # A view that only became taller moves up too, but stays at its end.
        scrolled_up = new_value < self.max_scroll_y and (self._scrolled_up or new_value < old_value)
        if scrolled_up != self._scrolled_up:
            self._scrolled_up = scrolled_up
            self.show(self._latest)
            self.post_message(self.Changed())

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self._draw(self._shown if self.paused else self._latest)
        self._keep_at_end()

    def on_click(self, event: events.Click) -> None:
        number = event.style.meta.get("location")
        if number is not None and number < len(self._page.locations):
            self.post_message(self.LocationClicked(self._page.locations[number]))

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(row.plain for row in self._page.rows)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y
        if index >= len(self._page.rows):
            return Strip.blank(width, self.rich_style)
        row = self._page.rows[index].copy()
        for span in list(row.spans):
            if self._picked is not None and _location_of(span.style) == self._picked:
                row.stylize("reverse bold", span.start, span.end)
        if self.text_selection and (selected := self.text_selection.get_span(index)):
            style = self.screen.get_component_rich_style("screen--selection")
            row.stylize(Style(bgcolor=style.bgcolor), selected[0], None if selected[1] < 0 else selected[1])
        strip = Strip(Segment.apply_style(row.render(self.app.console), self.rich_style))
        return strip.adjust_cell_length(width, self.rich_style).apply_offsets(0, index)

    def _draw(self, lines: Lines) -> None:
        self._width = self.scrollable_content_region.width
        if self._width > 0:
            self.run_worker(partial(self._lay_out, lines), exclusive=True)

    async def _lay_out(self, lines: Lines) -> None:
        page = await asyncio.to_thread(_wrap, lines, self.app.console, self._width, self._links)
        if lines is self._shown or not self.paused:
            self._shown = lines
            self._put(page)

    def _put(self, page: _Page) -> None:
        self._page = page
        self.virtual_size = Size(0, len(page.rows))
        self._keep_at_end()
        self.refresh()
        self.post_message(self.Changed())

    def _keep_at_end(self) -> None:
        if not self.paused:
            self.scroll_to(y=self.max_scroll_y, animate=False, force=True)


def _wrap(lines: Lines, console: Console, width: int, links: bool) -> _Page:
    page = _Page()
    for line in lines():
        matches = list(_LOCATION.finditer(line.plain)) if links else []
        for match in matches:
            line.stylize(Style(underline=True, meta={"location": len(page.locations)}), *match.span())
            path, number = match["quoted"] or match["path"], match["line"] or match["number"]
            page.locations.append(OpenLocation(path, int(number)))
        for row in [line] if line.cell_len <= width else line.wrap(console, width):
            for span in row.spans if matches else ():
                if (location := _location_of(span.style)) is not None:
                    page.location_rows.setdefault(location, len(page.rows))
            page.rows.append(row)
    return page


def _location_of(style: Style | str) -> int | None:
    return style.meta.get("location") if isinstance(style, Style) else None
