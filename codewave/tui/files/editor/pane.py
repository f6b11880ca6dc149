"""The open files, one tab each."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.style import Style
from textual.widgets import Static, TextArea

from codewave.errors import FileError
from codewave.files.disk import real, shown
from codewave.tui.conversations import Conversations
from codewave.tui.disk_watch import DiskWatch
from codewave.tui.files.editor.buffer import Buffer, Rival
from codewave.tui.files.editor.disk_text import DiskText, read_for_editing
from codewave.tui.files.editor.drafting import Drafting
from codewave.tui.files.editor.drafts import Drafts
from codewave.tui.files.editor.encodings import as_drafted
from codewave.tui.files.editor.marking import Marking
from codewave.tui.files.editor.painted import PROBLEM_COLOURS
from codewave.tui.files.pane import Pane, line
from codewave.tui.text import counted, one_line, shortened

MAX_TAB_COLUMNS = 30
_SECONDS_UNTIL_DESCRIBED = 0.05
_HINTS = (("find_in_file", "find"), ("goto", "line"), ("close", "close"), ("save", "save"))
_ROOM_FOR_ALL_HINTS = 115


class EditorPane(Pane):
    DEFAULT_CSS = "EditorPane .line.notice { color: $warning; }"

    def __init__(
        self,
        root: Path,
        drafts: Path,
        conversations: Conversations,
        key_of: Callable[[str], str],
        on_looked: Callable[[], None],
    ) -> None:
        """`key_of` names the key of an action. `on_looked` hears when the file or the selection changes."""
        super().__init__()
        write, self._on_looked = conversations.request, on_looked
        self._is_description_due = False
        self._marking = Marking(conversations, lambda: self.current, self._describe)
        self.buffers: list[Buffer] = []
        self.current: Buffer | None = None
        self._root, self._drafts, self._write, self._key_of = root, Drafts(drafts, root), write, key_of
        self._drafting = Drafting(
            self._drafts, lambda: {buffer.path: buffer.draft for buffer in self.unsaved}, self._drafts_fared
        )
        self._opening = asyncio.Lock()
        self._tabs, self._notice, self._facts = line(), line(kind="notice"), line()
        self._areas = Vertical()
        self._watch = DiskWatch(self.check_disk)

    @property
    def unsaved(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.is_dirty]

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self._notice
        yield self._areas
        yield self._facts

    async def on_unmount(self) -> None:
        await self._marking.close()
        await self._drafting.close()
        await self._watch.close()

    def on_text_area_changed(self) -> None:
        self._drafting.soon()
        self._marking.soon()
        self._describe_soon()

    def on_click(self, event: events.Click) -> None:
        if (place := event.style.meta.get("tab", -1)) in range(len(self.buffers)):
            self._bring_forward(self.buffers[place])
            self.take_focus()

    def take_focus(self) -> None:
        if self.current:
            self.screen.set_focus(self.current.area)

    def name_of(self, buffer: Buffer) -> str:
        return one_line(shown(self._root, buffer.path))

    async def open(self, path: Path, number: int | None = None) -> None:
        """A path that names no file opens empty, and saving makes it."""
        path = await asyncio.to_thread(real, path)
        self._bring_forward(buffer := await self._buffer_of(path))
        if number is not None:
            buffer.area.go_to_line(number)

    async def bring_back(self, paths: list[Path]) -> None:
        """Opens files that have drafts, behind the one in use."""
        for path in paths:
            buffer = await self._buffer_of(path)
            self._bring_forward(self.current or buffer)

    async def save(self, buffer: Buffer, over: Rival = None) -> bool:
        if saved := await buffer.save(over):
            await self._drafting.store()
        else:
            self._bring_forward(buffer)
        self._describe()
        return saved

    async def close(self, buffer: Buffer) -> None:
        """Discards what is unsaved."""
        place = self.buffers.index(buffer)
        self.buffers.remove(buffer)
        self._bring_forward(self.buffers[max(0, place - 1)] if self.buffers else None)
        self._watch.follow(buffer.path.parent for buffer in self.buffers)
        await self._drafting.store()
        await buffer.area.remove()

    def step(self, step: int) -> None:
        if self.current:
            self._bring_forward(self.buffers[(self.buffers.index(self.current) + step) % len(self.buffers)])

    async def check_disk(self) -> None:
        for buffer in list(self.buffers):
            was_contested = buffer.is_contested
            await buffer.check()
            if buffer.is_contested and not was_contested and not (buffer is self.current and self.display):
                news = f"{self.name_of(buffer)} changed on disk, and differs from the editor's."
                self.notify(news, severity="warning", markup=False)
        self._drafting.soon()
        self._marking.soon()
        self._describe()

    async def _buffer_of(self, path: Path) -> Buffer:
        async with self._opening:
            if buffer := next((buffer for buffer in self.buffers if buffer.path == path), None):
                await buffer.check()
            return buffer or await self._load(path)

    async def _load(self, path: Path) -> Buffer:
        draft, rival = await asyncio.to_thread(self._drafts.find, path), None
        try:
            source = await asyncio.to_thread(lambda: DiskText.of(read_for_editing(path), path))
        except FileError as error:
            if not draft:
                raise
            source, rival = DiskText.of(None, path), error
        if draft:
            source = await asyncio.to_thread(as_drafted, source, draft.base, path)
        buffer = Buffer(path, source, self._write)
        buffer.rival = rival
        await buffer.area.fill(source.text)
        await self._areas.mount(buffer.area)
        await buffer.look_at_mode()
        self.buffers.append(buffer)
        if draft:
            buffer.resume(draft)
            self._drafting.adopt(path, draft)
        if buffer.is_dirty:
            self.notify("Your unsaved edits from last time are back. Undo drops them.", severity="warning")
        self._watch.follow(buffer.path.parent for buffer in self.buffers)
        return buffer

    def _drafts_fared(self) -> None:
        if self._drafting.trouble:
            news = (
                f"Cannot keep a draft of your edits: {self._drafting.trouble}. Save them; retrying meanwhile."
            )
            self.notify(news, severity="error", markup=False)
        self._describe()

    def _bring_forward(self, buffer: Buffer | None) -> None:
        had_focus, self.current = self.screen.focused in self._areas.children, buffer
        for other in self.buffers:
            other.area.display = other is buffer
        if had_focus:
            self.take_focus()
        self._marking.soon(0)
        self._describe()

    @on(TextArea.SelectionChanged)
    def _describe_soon(self) -> None:
        """A frame with only the typed line in it is drawn sooner."""
        self._on_looked()
        if not self._is_description_due:
            self._is_description_due = True
            self.set_timer(_SECONDS_UNTIL_DESCRIBED, self._describe)

    @on(events.Resize)
    def _describe(self) -> None:
        self._is_description_due = False
        self._on_looked()
        if buffer := self.current:
            _put(self._tabs, self._tab_row(buffer))
            _put(self._notice, self._notice_for(buffer) or _problem_at_cursor(buffer))
            _put(self._facts, self._facts_of(buffer))

    def _tab_row(self, current: Buffer) -> Content:
        names = [buffer.path.name for buffer in self.buffers]
        tabs = []
        for place, buffer in enumerate(self.buffers):
            name = self.name_of(buffer) if names.count(buffer.path.name) > 1 else buffer.path.name
            mark = " !" if buffer.is_contested else " ●" if buffer.is_dirty else ""
            tab = Content(f"{shortened(name, MAX_TAB_COLUMNS)}{mark}")
            tab = tab.stylize("bold underline $primary") if buffer is current else tab
            tabs.append(tab.stylize(Style.from_meta({"tab": place})) + "   ")
        first, place = 0, self.buffers.index(current)
        while first < place and sum(tab.cell_length for tab in tabs[first : place + 1]) > self.size.width - 4:
            first += 1
        return Content("").join(["‹ " * bool(first), *tabs[first:]]).rstrip()

    def _notice_for(self, buffer: Buffer) -> str:
        if self._drafting.trouble and not buffer.is_contested:
            return f"No draft is kept: {self._drafting.trouble}. {self._key_of('save')} saves."
        if buffer.is_missing:
            return f"This file is not on disk. {self._key_of('save')} writes it."
        if buffer.is_contested:
            return f"Changed on disk. Keep yours, or load it? {self._key_of('save')} decides."
        return "This file is read-only." * buffer.is_read_only

    def _facts_of(self, buffer: Buffer) -> Content:
        row, column = buffer.area.cursor_location
        hints = _HINTS if self.size.width >= _ROOM_FOR_ALL_HINTS else _HINTS[-1:]
        keys = Content("".join(f"{self._key_of(action)} {verb} · " for action, verb in hints) + "Esc back")
        facts = f":{row + 1}:{column + 1} · {buffer.source.form}"
        if count := sum(problem.severity != "hint" for problem in buffer.area.problems):
            keys = Content(f"{self._key_of('problems')} {counted(count, 'problem')} · ") + keys
        room = max(0, self.size.width - keys.cell_length - 4)
        left = Content(shortened(self.name_of(buffer), max(8, room - len(facts))) + facts)
        return left.truncate(room, ellipsis=True, pad=True) + "  " + keys


def _put(label: Static, content: Content | str) -> None:
    """An update repaints even what is the same."""
    was = label.content
    if not (
        content.is_same(was) if isinstance(content, Content) and isinstance(was, Content) else content == was
    ):
        label.update(content, layout=False)


def _problem_at_cursor(buffer: Buffer) -> Content:
    problem = buffer.area.problem_on(buffer.area.cursor_location[0])
    return (
        Content.styled(one_line(problem.message), f"${PROBLEM_COLOURS[problem.severity]}")
        if problem
        else Content()
    )
