"""The chat pane: what the app calls, and what keys and the mouse do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from textual import events as ui
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.timer import Timer

from codewave.events import (
    CallProgress,
    CommandProgress,
    Event,
    ReasoningDelta,
    Recalled,
    Recorded,
    TextDelta,
)
from codewave.records import UserMessage
from codewave.tui.chat.blocks import Block, MarkdownNote, Note
from codewave.tui.chat.canvas import Canvas
from codewave.tui.chat.greeting import Greeting
from codewave.tui.chat.layout import GAP_PART, START, Position
from codewave.tui.chat.links import is_web_address, location, target_of
from codewave.tui.chat.markdown import parser
from codewave.tui.chat.search import Search
from codewave.tui.chat.transcript import NOTE_LOOKS, Transcript
from codewave.tui.clipboard import copy_text
from codewave.tui.text import encodable

SCROLL_LINES = 3
# A frame for each of very many calls would take more time than the calls.
_CALLS_LIKE_A_STREAM = 20
# Earlier messages are asked for this far ahead, so that scrolling does not wait for them.
_BLOCKS_AHEAD = 50
_STREAMED = (TextDelta, ReasoningDelta, CallProgress, CommandProgress)


class ChatView(Canvas, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous entry", show=False),
        Binding("down,j", "move(1)", "Next entry", show=False),
        Binding("pageup", "page_up", "Page up", show=False),
        Binding("pagedown", "page_down", "Page down", show=False),
        Binding("home", "scroll_home", "Start", show=False),
        Binding("end", "scroll_end", "End", show=False),
        Binding("enter,space", "toggle_fold", "Fold"),
        Binding("c,y", "copy", "Copy"),
        Binding("left", "pick_link(-1)", "Previous link", show=False),
        Binding("right", "pick_link(1)", "Next link"),
        Binding("o", "open_link", "Open link"),
    ]

    @dataclass
    class OpenLocation(Message):
        """`path` is as it was written, so it may be relative or name no file."""

        path: str
        line: int

    def __init__(self, greeting: Greeting | None = None) -> None:
        self._transcript = Transcript()
        super().__init__(self._transcript.blocks, greeting)
        self._clock: Timer | None = None
        self._aim: float | None = None  # Where among the unloaded a jump wanted to go.
        self.on_near_unloaded: Callable[[], None] = lambda: None

    @property
    def following(self) -> bool:
        return self._page.top is None

    @property
    def todos(self) -> list[tuple[str, str]]:
        return self._transcript.todos

    def show(self, event: Event) -> None:
        count = len(self._page.blocks)
        if not self._transcript.apply(event):
            return
        if isinstance(event, Recalled):
            self._keep_place(len(self._page.blocks) - count)
        if isinstance(event, _STREAMED) or self._transcript.open_calls > _CALLS_LIKE_A_STREAM:
            self._pacer.soon()
        else:
            self._redraw()
        self._keep_time()
        if isinstance(event, Recorded) and isinstance(event.record, UserMessage) and not self.last_reply():
            self.prepare()

    def prepare(self) -> None:
        """Loads what a reply needs, while the model or another conversation's host is waited for."""
        self.run_worker(parser, "parser", thread=True)

    def load(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._page.blocks, self._page.unloaded = transcript.blocks, transcript.left_out
        self._page.forget()
        self._search = self._aim = None
        if self.is_attached and self.text_selection:
            self.screen.clear_selection()
        self._keep_time()
        self.follow()

    def catch_up(self, under_way: Iterable[Event]) -> None:
        self._transcript.catch_up(under_way)
        self._redraw()

    def freeze(self) -> None:
        """Nothing that shows as running will be heard of again."""
        self._transcript.running.clear()

    def greet_in(self, project: str) -> None:
        self._greeting = self._greeting and replace(self._greeting, project=project)

    def note(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self._append(Note(text, *NOTE_LOOKS[level]))

    def note_markdown(self, text: str) -> None:
        self._append(MarkdownNote(text))

    def typed(self) -> None:
        self._pacer.typed()

    def to_markdown(self) -> str:
        return encodable(self._transcript.to_markdown())

    def last_reply(self) -> str:
        return encodable(self._transcript.last_reply)

    def find(self, query: str, backwards: bool = False) -> bool:
        """Goes to the next match and highlights all. An empty query clears the highlights."""
        if self._search is None or self._search.query != query:
            self._search = Search(query) if query else None
        self._redraw()
        if self._search is None or not self._search.advance(self._page, backwards) or not self._search.hit:
            return False
        self._cursor = self._search.hit[0].block
        return True

    def follow(self) -> None:
        self._page.top = self._cursor = self._link = None
        self._redraw()

    def scroll_lines(self, lines: int) -> None:
        """Down if positive. Textual's own scroll methods do nothing here."""
        self._page.scroll(lines)
        self._redraw()

    def action_page_up(self) -> None:
        self.scroll_lines(-max(1, self.size.height - 2))

    def action_page_down(self) -> None:
        self.scroll_lines(max(1, self.size.height - 2))

    def action_scroll_home(self) -> None:
        self._page.top, self._cursor, self._aim = START, 0, 0
        self._redraw()

    def action_scroll_end(self) -> None:
        self.follow()

    def action_move(self, step: int) -> None:
        """To the neighbouring block, but first through what is unseen of a tall one."""
        page, cursor = self._page, self._visible_cursor()
        if cursor is None:
            return
        rows = page.visible()
        if step < 0:
            beyond, edge = page.rows_before(Position(cursor, 1)), rows[0][0]
            unseen = edge > Position(cursor, 1)
        else:
            beyond, edge = page.rows_from(Position(cursor + 1)), rows[-1][0]
            unseen = edge < next(page.rows_before(Position(cursor + 1)))[0]
        if unseen:
            page.scroll(step * SCROLL_LINES)
        elif reached := next((position for position, _ in beyond if position.part != GAP_PART), None):
            self._cursor = reached.block
            page.reveal(reached, 0 if step < 0 else page.height - 1)
        self._link = None
        self._redraw()

    def action_toggle_fold(self) -> None:
        cursor = self._visible_cursor()
        if cursor is not None and self._page.blocks[cursor].foldable:
            # The block's first line stays where it is, or comes into view.
            head, positions = Position(cursor, 1), [position for position, _ in self._page.visible()]
            self._page.blocks[cursor].toggle()
            self._page.place(
                head, min(positions.index(head), self._room_above(cursor)) if head in positions else 0
            )
            self._link = None
            self._redraw()

    def action_copy(self) -> None:
        cursor = self._visible_cursor()
        text = self.screen.get_selected_text() or (
            "" if cursor is None else self._page.blocks[cursor].content()
        )
        if text:
            copy_text(self.app, text)
            self.notify("Copied")

    def action_pick_link(self, step: int) -> None:
        """Goes round the links on screen, beginning in the chosen block."""
        links = self._links()
        if self._link in links:
            self._link = links[(links.index(self._link) + step) % len(links)]
        else:
            cursor = self._visible_cursor()
            near = [link for link in links if link.position.block == cursor] or links
            self._link = near[0 if step > 0 else -1] if near else None
        if self._link:
            self._cursor = self._link.position.block
        self._redraw()

    def action_open_link(self) -> None:
        links, cursor = self._links(), self._visible_cursor()
        if near := [link for link in links if link.position.block == cursor]:
            self._open((self._link if self._link in near else near[0]).target)

    def on_focus(self) -> None:
        self._visible_cursor()
        self._redraw()

    def on_blur(self) -> None:
        self._redraw()

    def on_mouse_scroll_up(self, event: ui.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-SCROLL_LINES)

    def on_mouse_scroll_down(self, event: ui.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(SCROLL_LINES)

    def on_mouse_down(self, event: ui.MouseDown) -> None:
        if not self.following and event.screen_x == self.content_region.right - 1:
            self.screen.clear_selection()
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: ui.MouseEvent) -> None:
        if self.app.mouse_captured is self:
            self._page.jump(
                fraction := (event.screen_y - self.content_region.y) / max(1, self.size.height - 1)
            )
            self._aim = fraction if self._page.top == START else None
            self._redraw()

    def on_mouse_up(self) -> None:
        if self.app.mouse_captured is self:
            self.release_mouse()

    def on_click(self, event: ui.Click) -> None:
        event.prevent_default()  # A double click would select the whole conversation.
        offset = event.get_content_offset(self)
        if (
            self.text_selection
            or not offset
            or offset.y >= len(self._shown)
            or offset.x == self.size.width - 1
        ):
            return
        position = self._shown[offset.y].position
        if target := target_of(event.style):
            self._open(target)
        elif position is not None and position.part != GAP_PART:
            self._cursor = position.block
            if position.part == 1:
                self.action_toggle_fold()
            self._redraw()

    def _lay_out(self) -> None:
        super()._lay_out()
        if self._page.unloaded and self._first_shown().block < _BLOCKS_AHEAD:
            self.on_near_unloaded()

    def _keep_place(self, added: int) -> None:
        """What shows stays, now that earlier blocks have come, unless a jump had aimed at those."""
        page = self._page
        page.unloaded = 0
        if self._aim is not None and page.top == START:
            page.jump(self._aim)
        else:
            page.top = page.top and page.top.moved(added)
            self._cursor = None if self._cursor is None else self._cursor + added
        self._link = self._aim = None
        if self.text_selection:
            self.screen.clear_selection()

    def _append(self, block: Block) -> None:
        self._transcript.blocks.append(block)
        self._redraw()

    def _keep_time(self) -> None:
        if self._transcript.running and self._clock is None:
            self._clock = self.set_timer(1, self._tick)

    def _tick(self) -> None:
        for block in self._transcript.running:
            block.changed()
        self._clock = self.set_timer(1, self._tick) if self._transcript.running else None
        self._pacer.soon()

    def _visible_cursor(self) -> int | None:
        """Keys act on what is seen, so a cursor that has scrolled away moves to the nearest block."""
        seen = [position.block for position, _ in self._page.visible() if position.part != GAP_PART]
        if seen and self._cursor not in seen:
            self._cursor = seen[0] if self._cursor is not None and self._cursor < seen[0] else seen[-1]
        return self._cursor if seen else None

    def _room_above(self, block: int) -> int:
        """The lowest row on which a block can begin and still show whole, or as much as fits."""
        rows = zip(range(self._page.height), self._page.rows_from(Position(block, 1)), strict=False)
        return self._page.height - sum(position.block == block for _, (position, _) in rows)

    def _open(self, target: str) -> None:
        if is_web_address(target):
            self.run_worker(partial(self.app.open_url, target), "browser", thread=True, exit_on_error=False)
        elif place := location(target):
            self.post_message(self.OpenLocation(*place))
