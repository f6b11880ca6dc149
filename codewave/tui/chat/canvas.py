"""Puts the visible rows on screen, with the selection, the search's matches and the scroll thumb."""

import asyncio
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import work
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from codewave.tui.chat.blocks import Block
from codewave.tui.chat.greeting import Greeting
from codewave.tui.chat.highlight import Highlighter
from codewave.tui.chat.ink import BLANK, Ink, Line
from codewave.tui.chat.layout import GAP_PART, START, Layout, Position, Row
from codewave.tui.chat.links import target_of
from codewave.tui.chat.pacing import Pacer
from codewave.tui.chat.search import Search
from codewave.tui.compat.caches import forget_geometry

MARGIN = 2
REVERSED = Style(reverse=True)
Mark = tuple[int, int, Style]


class Link(NamedTuple):
    position: Position
    start: int
    end: int
    target: str


class Shown(NamedTuple):
    """All that decides how a row of the screen looks, so that an equal one needs no repaint."""

    position: Position | None = None
    line: Line = BLANK
    marks: tuple[Mark, ...] = ()
    cursor: bool = False
    thumb: bool = False


class Canvas(ScrollView):
    # The whole height is never known, so the view scrolls by itself and draws its own thumb.
    DEFAULT_CSS = "Canvas { overflow: hidden hidden; height: 1fr; }"

    def __init__(self, blocks: list[Block], greeting: Greeting | None) -> None:
        super().__init__()
        self.set_reactive(ScrollView.auto_links, False)
        self._greeting = greeting
        self._highlighter = Highlighter()
        self._page = Layout(blocks)
        self._pacer = Pacer(lambda: self.call_next(self._paint))
        self._shown: list[Shown] = []
        self._looks: object = None
        self._painting_in: Style | None = None
        self._stale = True
        self._cursor: int | None = None
        self._link: Link | None = None
        self._search: Search | None = None

    def on_mount(self) -> None:
        self._adapt()

    def on_unmount(self) -> None:
        self._pacer.stop()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._adapt() or self._stale:
            self._lay_out()
        self._painting_in = self.rich_style  # Textual works it out anew each time, from every ancestor.
        try:
            with self._pacer.drawing():
                return super().render_lines(crop)
        finally:
            self._painting_in = None

    def render_line(self, y: int) -> Strip:
        position, line, marks, cursor, thumb = self._shown[y] if y < len(self._shown) else Shown()
        ink, strip = self._page.ink, line.strip
        for start, end, style in marks:
            strip = _restyled(strip, start, end, style)
        left = Strip([Segment("▌ " if cursor else "  ", ink["primary"])], MARGIN)
        strip = strip.adjust_cell_length(self._page.width)
        if self._painting_in is None:
            position = position or Position(len(self._page.blocks))
            # Offsets cost a style a segment, and only Textual's look-up under the pointer reads them.
            left = left.apply_offsets(-MARGIN, position.number)
            strip = strip.apply_offsets(0, position.number)
        right = Segment(" ▐" if thumb else "  ", ink["faint"])
        segments = Segment.apply_style([*left, *strip, right], self._painting_in or self.rich_style)
        return Strip(segments, self._page.width + 2 * MARGIN)

    def selection_updated(self, selection: Selection | None) -> None:
        self._redraw()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """Wrapped lines are joined again, and margins are left out."""
        pieces = []
        first = Position.numbered(selection.start.y) if selection.start else self._first_shown()
        last = Position.numbered(selection.end.y) if selection.end else self._last_shown()
        for position, line in self._page.rows_from(first):
            if position > last:
                break
            if span := _selected(selection, position, line):
                pieces.append(line.text[span[0] - line.start : span[1] - line.start])
                pieces.append(line.glue if position < last else "")
        return "".join(pieces), "\n"

    def _first_shown(self) -> Position:
        return next((shown.position for shown in self._shown if shown.position), START)

    def _last_shown(self) -> Position:
        return next((shown.position for shown in reversed(self._shown) if shown.position), START)

    def _links(self) -> list[Link]:
        links: list[Link] = []
        for position, line in self._page.visible():
            end = 0
            for segment in line.strip:
                start, end = end, end + len(segment.text)
                if target := target_of(segment.style):
                    if links and links[-1] == Link(position, links[-1].start, start, target):
                        start = links.pop().start
                    links.append(Link(position, start, end, target))
        return links

    def _redraw(self) -> None:
        """In the very next frame. A stream goes through the pacer instead."""
        self._stale = True
        self.refresh()

    def _adapt(self) -> bool:
        """Takes on the present size and theme, and says whether either is new."""
        page, size = self._page, (max(1, self.size.width - 2 * MARGIN), self.size.height)
        looks = self.app.theme_variables, self.background_colors[1]
        if looks == self._looks and size == (page.width, page.height):
            return False
        if looks != self._looks:
            self._looks, page.ink = looks, Ink(*looks, self._highlighter)
            page.forget()
        if size[0] != page.width:
            page.forget()
            forget_geometry()
        page.width, page.height = size
        return True

    def _paint(self) -> None:
        before = self._shown
        self._adapt()
        with self._pacer.drawing():
            self._lay_out()
        changed = [y for y, (old, new) in enumerate(zip_longest(before, self._shown)) if old != new]
        if changed:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def _lay_out(self) -> None:
        page = self._page
        rows, self._stale = page.visible(), False
        if self._greeting and not page.blocks:
            self._shown = [
                Shown(None, line) for line in self._greeting.draw(page.width, page.height, page.ink)
            ]
            return
        thumb = -2 if page.top is None or not rows else int(page.fraction(rows[0][0]) * (page.height - 1))
        cursor = self._cursor if self.has_focus else None
        marks = self._marks(rows)
        self._shown = [
            Shown(
                position,
                line,
                tuple(marks.get(position, ())),
                position.block == cursor and position.part != GAP_PART,
                thumb <= y <= thumb + 1,
            )
            for y, (position, line) in enumerate(rows)
        ]
        if self._highlighter.wanted:
            self._load_lexers()

    @work(group="lexers")
    async def _load_lexers(self) -> None:
        while self._highlighter.wanted:
            await asyncio.to_thread(self._highlighter.load, self._highlighter.wanted.pop())
            self._page.forget()
            self._redraw()

    def _marks(self, rows: list[Row]) -> dict[Position, list[Mark]]:
        marks: dict[Position, list[Mark]] = {}
        if search := self._search:
            for block, part in {position[:2] for position, _ in rows}:
                for number, start, end, (line, column) in search.spans(self._page.lines(block, part)):
                    current = search.hit == (Position(block, part, line), column)
                    style = self._page.ink["warning" if current else "muted"] + REVERSED
                    marks.setdefault(Position(block, part, number), []).append((start, end, style))
        if (link := self._link) and self.has_focus:
            marks.setdefault(link.position, []).append((link.start, link.end, REVERSED))
        if selection := self.text_selection:
            style = Style(bgcolor=self.screen.get_component_rich_style("screen--selection").bgcolor)
            for position, shown in rows:
                if span := _selected(selection, position, shown):
                    marks.setdefault(position, []).append((*span, style))
        return marks


def _selected(selection: Selection, position: Position, line: Line) -> tuple[int, int] | None:
    span = selection.get_span(position.number)
    if span is None:
        return None
    end = line.start + len(line.text)
    # Within the left margin, an offset is negative too.
    ends_here = selection.end is not None and selection.end.y == position.number
    return max(line.start, span[0]), max(line.start, min(end, span[1])) if ends_here else end


def _restyled(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """`start` and `end` count characters."""
    left, right = cell_len(strip.text[:start]), cell_len(strip.text[:end])
    if left >= right:
        return strip
    middle = Segment.apply_style(strip.crop(left, right), post_style=style)
    return Strip([*strip.crop(0, left), *middle, *strip.crop(right)])
