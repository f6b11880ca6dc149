"""All that sits under the panes: what the agent is doing, the queue, and the prompt box."""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from codewave.config import Folders
from codewave.events import QueueChanged
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.prompt.box import PromptBox
from codewave.tui.prompt.completion import CompletionList
from codewave.tui.prompt.history import History, history_file
from codewave.tui.prompt.in_view import InViewLine
from codewave.tui.prompt.strip import TaskStrip
from codewave.tui.prompt.todos import TodoList
from codewave.tui.text import one_line

MAX_QUEUE_ROWS = 4


class Composer(VerticalGroup):
    DEFAULT_CSS = """
    Composer {
        #queue { display: none; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
        #entry { padding: 1 2; background: $surface; }
        &.asking > #entry { display: none; }
        &.asking > #queue, &.asking > TaskStrip, &.asking > CompletionList { max-height: 0; }
        &.asking > TodoList, &.asking > InViewLine { max-height: 0; }
        &.whole { height: 99fr; }
        #mark { width: 2; color: $primary; text-style: bold; }
    }
    """

    def __init__(self, folders: Folders, keymap: Keymap, secrets: Callable[[], Collection[str]]) -> None:
        super().__init__()
        self.box = PromptBox()
        self.activity = ActivityLine(keymap)
        self.completion = CompletionList(self.box, folders.project)
        self.history = History(history_file(folders), secrets)
        self.histories, self._secrets = {folders.project: self.history}, secrets
        # Set when the unsent text changes, and when that should be stored at once.
        self.stale, self.urgent = asyncio.Event(), asyncio.Event()
        self._queue = Static(id="queue")
        self.strip, self.todos = TaskStrip(), TodoList()
        self.in_view = InViewLine(keymap.label("leave_out"))
        self._state = folders.state
        self._keymap = keymap

    def compose(self) -> ComposeResult:
        yield self.todos
        yield self._queue
        yield self.activity
        yield self.strip
        yield self.in_view
        yield self.completion
        with HorizontalGroup(id="entry"):
            yield Static("›", id="mark")
            yield self.box

    async def on_unmount(self) -> None:
        for history in self.histories.values():
            await history.close()

    def on_text_area_changed(self) -> None:
        self.stale.set()

    def on_text_area_selection_changed(self) -> None:
        self.completion.update()

    def put_in_place_of_box(self, widget: Widget) -> None:
        """The box keeps its text, and takes no key until `bring_box_back`."""
        self.box.disabled = True
        self.add_class("asking").mount(widget)

    def bring_box_back(self, widget: Widget) -> None:
        widget.display = self.box.disabled = False
        widget.remove()
        self.remove_class("asking", "whole")

    def move_to(self, folder: Path) -> None:
        """Completion and history are a folder's own."""
        if folder not in self.histories:
            self.histories[folder] = History(history_file(Folders.of(folder)), self._secrets)
            self.run_worker(self.histories[folder].load())
        self.history, self.completion.project = self.histories[folder], folder

    async def take_paste(self, text: str) -> None:
        """Dropped files become mentions, unless the line is a command."""
        if text.lstrip("'\"").startswith(("/", "file://")) and not self.box.text.startswith(("!", "/")):
            from codewave.tui.prompt.dropped import MAX_DROPPED_CHARACTERS, mentions_for

            if len(text) < MAX_DROPPED_CHARACTERS and (
                mentions := await asyncio.to_thread(mentions_for, text)
            ):
                text = " " * bool(self.box.before_cursor[-1:].strip()) + mentions
        self.box.type(text)

    async def take_image(self, data: bytes) -> None:
        from codewave.tui.prompt.dropped import mention_of, store_image

        self.box.type_image(mention_of(await asyncio.to_thread(store_image, self._state, data)))

    def restore(self, pieces: list[str]) -> None:
        self.box.restore(pieces)
        self.completion.close()
        self.activity.remark = "This was not sent last time."

    def hurry(self) -> None:
        """After a crash, a prompt that was sent should not be back in the box."""
        self.stale.set()
        self.urgent.set()

    def clear(self, sent: str = "") -> None:
        """Empties the box into the history. What came back to it while `sent` was on its way stays."""
        held = self.box.value
        self.history.add(sent or held)
        self.box.value = held.removesuffix(sent or held).removesuffix("\n")
        self.hurry()

    def recall(self, text: str | None) -> None:
        if text is not None:
            self.box.value = text
            self.completion.close()

    def show_queue(self, queue: QueueChanged) -> None:
        waiting = [("steering", p.text) for p in queue.steering] + [("queued", p.text) for p in queue.prompts]
        rows = [
            Content.assemble((f"↳ {kind}: ", "$text-muted"), one_line(text[:300]))
            for kind, text in waiting[-MAX_QUEUE_ROWS:]
        ]
        if rows:
            earlier = f"{len(waiting) - len(rows)} more · " if len(waiting) > len(rows) else ""
            rows.append(
                Content.styled(f"  {earlier}{self._keymap.label('up')} takes the last back", "$text-muted")
            )
        if rows or self._queue.display:
            self._queue.update(Content("\n").join(rows))
            self._queue.display = bool(rows)
