"""Keeps the open files' gutters up to date, a moment after the last key."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from codewave.errors import CodeWaveError, FileError
from codewave.events import Event, FilesChanged, ProblemsChanged, Recorded
from codewave.files.diff import compare
from codewave.files.git import NoAnswer, run_git
from codewave.files.replace import flatten
from codewave.protocol.languages import ListProblems
from codewave.records import UserCommand
from codewave.tui.conversations import Conversations
from codewave.tui.files.editor.buffer import Buffer
from codewave.tui.files.editor.disk_text import DiskText, disguised
from codewave.tui.files.editor.painted import LineChange

QUIET_SECONDS = 0.3


class Marking:
    """It looks after the buffer that `current` gives, and calls `on_marked` after each change."""

    def __init__(
        self,
        conversations: Conversations,
        current: Callable[[], Buffer | None],
        on_marked: Callable[[], None],
    ) -> None:
        self._conversations, self._current, self._on_marked = conversations, current, on_marked
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False
        conversations.listeners.append(lambda event, _client: self._hear(event))

    def soon(self, seconds: float = QUIET_SECONDS) -> None:
        if self._timer:
            self._timer.cancel()
        if not self._is_closed:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._begin)

    async def close(self) -> None:
        self._is_closed = True
        self.soon()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _hear(self, event: Event) -> None:
        match event:
            case ProblemsChanged(path) if (buffer := self._current()) and path in (None, buffer.path):
                self.soon()
            case FilesChanged() | Recorded(UserCommand()):
                self.soon()

    def _begin(self) -> None:
        self._timer = None
        if buffer := self._current():
            for task in self._tasks:
                task.cancel()
            for work in (self._mark_changes(buffer), self._mark_problems(buffer)):
                self._tasks.add(task := asyncio.create_task(work))
                task.add_done_callback(self._tasks.discard)

    async def _mark_changes(self, buffer: Buffer) -> None:
        text = buffer.area.text
        changes = await asyncio.to_thread(_changes, buffer.path, buffer.source, text)
        if buffer.area.text == text:
            buffer.area.mark(changes=changes)

    async def _mark_problems(self, buffer: Buffer) -> None:
        with contextlib.suppress(CodeWaveError):
            document = buffer.document
            problems = await self._conversations.request(ListProblems(document))
            if buffer.document == document:
                buffer.area.mark(problems=problems or ())
                self._on_marked()


def _changes(path: Path, saved: DiskText, text: str) -> dict[int, LineChange]:
    """Against the last commit, or else the saved file."""
    base = saved.text
    with contextlib.suppress(NoAnswer, FileError, UnicodeError):
        committed = run_git(path.parent, "cat-file", "blob", f"HEAD:./{path.name}")
        data = committed.encode(errors="surrogateescape")
        base = disguised(flatten(saved.file.reread(data, path).text))
    lines, changes = text.split("\n"), dict[int, LineChange]()
    for tag, _, _, start, stop in compare(base.split("\n"), lines):
        if tag == "delete":
            changes[min(start, len(lines) - 1)] = "removed"
        elif tag != "equal":
            changes |= dict.fromkeys(range(start, stop), "added" if tag == "insert" else "changed")
    return changes
