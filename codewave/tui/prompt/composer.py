"""All that sits under the panes: what the agent is doing, the queue, and the prompt box."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from codewave.config import Folders
from codewave.records import BackgroundTask
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.prompt.box import PromptBox
from codewave.tui.prompt.completion import CompletionList
from codewave.tui.prompt.history import History, history_file
from codewave.tui.prompt.unsent import Unsent
from codewave.tui.text import one_line

if TYPE_CHECKING:
    from codewave.tui.files.strip import TaskStrip

MAX_QUEUE_ROWS = 4


class Composer(VerticalGroup):
    DEFAULT_CSS = """
    Composer {
        #queue { display: none; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
        #entry { padding: 1 2; background: $surface; }
        #mark { width: 2; color: $primary; text-style: bold; }
    }
    """

    def __init__(
        self, folders: Folders, keymap: Keymap, unsent: Unsent, secrets: Callable[[], Collection[str]]
    ) -> None:
        super().__init__()
        self.box = PromptBox()
        self.activity = ActivityLine(keymap)
        self.completion = CompletionList(self.box, folders.project)
        self.history = History(history_file(folders), secrets)
        self._unsent = unsent
        self._queue = Static(id="queue")
        self._strip: TaskStrip | None = None
        self._keymap = keymap

    def compose(self) -> ComposeResult:
        yield self._queue
        yield self.activity
        yield self.completion
        with HorizontalGroup(id="entry"):
            yield Static("›", id="mark")
            yield self.box

    async def on_unmount(self) -> None:
        await self.history.close()

    def on_text_area_changed(self) -> None:
        self._unsent.changed()

    def on_text_area_selection_changed(self) -> None:
        self.completion.update()

    def clear(self) -> None:
        """Empties the box. What it held is in the history."""
        self.history.add(self.box.value)
        self.box.value = ""
        self._unsent.changed(urgent=True)

    def recall(self, text: str | None) -> None:
        if text is not None:
            self.box.value = text
            self.completion.close()

    def show_tasks(self, running: Sequence[BackgroundTask]) -> None:
        if running and not self._strip:
            from codewave.tui.files.strip import TaskStrip

            self._strip = TaskStrip()
            self.mount(self._strip, before=self.completion)
        if self._strip:
            self._strip.show(running)

    def show_queue(self, steering: Sequence[str], prompts: Sequence[str]) -> None:
        self._unsent.changed(urgent=True)
        waiting = [("steering", text) for text in steering] + [("queued", text) for text in prompts]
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
