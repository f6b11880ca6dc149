"""Wrapped lines of output, drawn through the line API, in which a `path:line` can be picked."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events, on, work
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from codewave.tui.chat import links

# The layout thread competes with the keys for the interpreter, so heavy output is drawn less often.
_REST_PER_WORK = 3
_LONGEST_REST_SECONDS = 0.6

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
    LogView { overflow-x: hidden; scrollbar-size: 0 1; scrollbar-gutter: stable; }
    """

    class Changed(Message):
        """It paused or resumed, or its locations changed."""

    @dataclass
    class LocationClicked(Message):
        location: OpenLocation

    def __init__(self, *, can_open: bool, id: str) -> None:
        super().__init__(id=id)
        self._can_open = can_open
        self._page = _Page()
        self._shown: Lines = list
        self._latest: Lines = list
        self._picked: int | None = None
        self._width = 0
        self._scrolled_up = False
        self._laying_out = False
        self._clearings = 0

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
        self._catch_up()

    def clear(self) -> None:
        self._clearings += 1
        self._shown = self._latest = list
        self._page = _Page()
        self.resume()

    def resume(self) -> None:
        self._picked, self._scrolled_up = None, False
        self._put(self._page)
        self._catch_up()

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
        self.vertical_scrollbar.position = new_value  # Textual moves it only once it shows.
        # A view that only became taller moves up too, but stays at its end.
        scrolled_up = new_value < self.max_scroll_y and (self._scrolled_up or new_value < old_value)
        if scrolled_up != self._scrolled_up:
            self._scrolled_up = scrolled_up
            self._catch_up()
            self.post_message(self.Changed())

    @on(events.Resize)
    @on(events.Show)
    def _fit(self) -> None:
        self._catch_up()
        self._keep_at_end()

    def on_click(self, event: events.Click) -> None:
        number = event.style.meta.get("location")
        if number is not None and number < len(self._page.locations):
            self.post_message(self.LocationClicked(self._page.locations[number]))

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(row.plain for row in self._page.rows)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual can omit Show and Resize, and output that came before there was a width would stay unseen.
        if self._width != self.scrollable_content_region.width or self._shown is list:
            self._catch_up()
        return super().render_lines(crop)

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

    def _catch_up(self) -> None:
        # Starting afresh for each change would never finish under a flood.
        if not self._laying_out:
            self._laying_out = True
            self._lay_out()

    @work
    async def _lay_out(self) -> None:
        while width := self.scrollable_content_region.width:
            lines, clearings = self._shown if self.paused else self._latest, self._clearings
            if (lines, width) == (self._shown, self._width):
                break
            began = time.monotonic()
            page = await asyncio.to_thread(_wrap, lines, self.app.console, width, self._can_open)
            if clearings == self._clearings and (lines is self._shown or not self.paused):
                self._shown, self._width = lines, width
                self._put(page)
                await asyncio.sleep(min(_REST_PER_WORK * (time.monotonic() - began), _LONGEST_REST_SECONDS))
        self._laying_out = False

    def _put(self, page: _Page) -> None:
        self._page = page
        self.virtual_size = Size(0, len(page.rows))
        self._keep_at_end()
        self.refresh()
        self.post_message(self.Changed())

    def _keep_at_end(self) -> None:
        if not self.paused:
            self.scroll_to(y=self.max_scroll_y, animate=False, force=True)


def _wrap(lines: Lines, console: Console, width: int, can_open: bool) -> _Page:
    page = _Page()
    for line in lines():
        known = len(page.locations)
        if can_open:
            _mark_locations(line, page.locations)
        for row in [line] if line.cell_len <= width else line.wrap(console, width):
            for span in row.spans if len(page.locations) > known else ():
                if (location := _location_of(span.style)) is not None:
                    page.location_rows.setdefault(location, len(page.rows))
            page.rows.append(row)
    return page


def _mark_locations(line: Text, locations: list[OpenLocation]) -> None:
    for start, end, style in links.mark_targets(Text(line.plain)).spans:
        target = links.target_of(style) if isinstance(style, Style) else None
        if target and not links.is_web_address(target) and (place := links.location(target)):
            line.stylize(Style(underline=True, meta={"location": len(locations)}), start, end)
            locations.append(OpenLocation(*place))


def _location_of(style: Style | str) -> int | None:
    return style.meta.get("location") if isinstance(style, Style) else None
