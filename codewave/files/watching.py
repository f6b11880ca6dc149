"""Takes snapshots around the calls that may write, and tells whose each change is."""

import asyncio
import contextlib
import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from codewave.base.concurrency import despite_cancel
from codewave.errors import FileError
from codewave.events import FilesChanged, Listener, Warned
from codewave.files.checkpoint_store import ABSENT, NOT_KEPT, Author, Edit, State, Store
from codewave.files.claims import Claim, Claims
from codewave.files.disk import shown
from codewave.files.restoring import by_path, version_now
from codewave.files.snapshot_store import NoSnapshot
from codewave.files.snapshots import EMPTY, Difference, Entry, Snapshots
from codewave.files.text import printable

_MAX_NAMED = 3
_MAX_TOLD = 500


class Watcher:
    """Adds what it sees to a session's checkpoints. `uncovered` is a sentence while it cannot.

    A change is the agent's if one of its calls ran between two snapshots, and nobody else claims it. Any
    other is left alone, unless a background command may have made it: then it is kept as someone else's.
    """

    def __init__(
        self,
        snapshots: Snapshots,
        use_store: Callable[[Callable[[Store], Any]], Awaitable[Any]],
        take_tool_edits: Callable[[], list[Edit]],
        has_tool_edits: Callable[[], bool],
        prompt_number: Callable[[], int],
        listener: Listener,
    ) -> None:
        self.uncovered = ""
        self._snapshots, self._use_store, self._take_tool_edits = snapshots, use_store, take_tool_edits
        self._has_tool_edits, self._prompt_number, self._listener = has_tool_edits, prompt_number, listener
        self._claims = Claims(snapshots.store.folder)
        self._calls = 0
        self._looking = asyncio.Lock()
        self._background: set[str] = set()
        self._last: asyncio.Task[None] | None = None
        self._last_recording: asyncio.Task[None] | None = None
        self._has_base = False
        self._base_prompt = 0
        self._refused_at: int | None = None

    async def begin_call(self) -> None:
        """Returns once the call may write. Even if it is cancelled, `end_call` has to follow."""
        self._look(1)
        if self._last:
            await asyncio.wait([self._last])

    def end_call(self) -> None:
        self._look(-1)

    def note_background(self, task_id: str, is_running: bool) -> None:
        if is_running:
            self._background.add(task_id)
        elif task_id in self._background:
            self._look()
            self._background.remove(task_id)

    @contextlib.asynccontextmanager
    async def saving(self, path: Path) -> AsyncIterator[None]:
        """For the person's own save."""
        before = await asyncio.to_thread(version_now, path)
        yield
        await asyncio.to_thread(
            lambda: self._claims.publish([(str(path), before, version_now(path))], own=False)
        )

    async def close(self) -> None:
        async def finish() -> None:
            await self.catch_up(True)
            self._snapshots.is_stopped = True
            if self._last:
                await asyncio.wait([self._last])
            self._claims.set_calling(False)
            self._snapshots.store.close()

        await despite_cancel(finish())

    def publish(self, claims: Iterable[Claim]) -> None:
        """Blocks."""
        self._claims.publish(claims)

    @contextlib.asynccontextmanager
    async def looking_away(self) -> AsyncIterator[None]:
        """For a rewind, which is no call's doing even if a subagent's runs."""
        await self.catch_up(True)
        async with self._looking:
            try:
                yield
            finally:
                if self._has_base:
                    await despite_cancel(self._take(None, self._prompt_number(), self._calls > 0, False))

    async def catch_up(self, looks_again: bool) -> None:
        """Returns once the changes of all calls that have ended are recorded."""
        if looks_again and self._has_base and (self._calls or self._background):
            self._look()
        if self._last_recording and self._has_base:
            await asyncio.wait([self._last_recording])

    def _look(self, more_calls: int = 0) -> None:
        """Snapshots follow each other in the order in which they were asked for."""
        author: Author | None = "agent" if self._calls else "other" if self._background else None
        self._calls += more_calls
        prompt, is_calling, earlier = self._prompt_number(), self._calls > 0, self._last

        async def look() -> None:
            if earlier:
                await asyncio.wait([earlier])
            async with self._looking:
                if self._refused_at != prompt and not self._snapshots.is_stopped:
                    await self._take(author, prompt, is_calling, opens=more_calls > 0)

        self._last = asyncio.create_task(look(), name="snapshot")
        if author:
            self._last_recording = self._last

    async def _take(self, author: Author | None, prompt: int, is_calling: bool, opens: bool) -> None:
        def take() -> tuple[list[Difference], dict[str, tuple[str, str]], bool]:
            differences = self._snapshots.take(compared=bool(author and self._has_base))
            is_shared = bool(differences) and self._claims.is_another_calling()
            if is_calling:
                self._claims.set_calling(True)
            return differences, self._claims.news(), is_shared

        try:
            differences, claimed, is_shared = await asyncio.to_thread(take)
            if differences and author:
                # What came before a turn's first call is not of that turn.
                number = self._base_prompt if opens and author == "other" else prompt
                like = Edit(number, "", "", "", by="unsure" if is_shared and author == "agent" else author)
                lost = await self._use_store(lambda store: self._record(store, differences, like, claimed))
                self._listener(FilesChanged(tuple(Path(each.path) for each in differences[:_MAX_TOLD])))
                self._tell_of(lost if author == "agent" else [])
            elif not self._has_base or self._has_tool_edits():  # The store first saves those that wait.
                await self._use_store(lambda _store: self._take_tool_edits())
        except (NoSnapshot, FileError) as error:
            self._refuse(error.cause.rstrip(".") if isinstance(error, FileError) else str(error), prompt)
        else:
            self._has_base, self._base_prompt, self.uncovered = True, prompt, ""
        if not is_calling:
            self._claims.set_calling(False)

    def _refuse(self, cause: str, prompt: int) -> None:
        self._has_base, self._refused_at = False, prompt
        text = f"What commands change here cannot be undone: {printable(cause)}. Edits by tools still can."
        if text != self.uncovered and not self._snapshots.is_stopped:
            self.uncovered = text
            self._listener(Warned(text))

    def _tell_of(self, lost: list[str]) -> None:
        if lost:
            names = ", ".join(shown(self._snapshots.root, Path(path)) for path in sorted(lost)[:_MAX_NAMED])
            more = f" and {len(lost) - _MAX_NAMED:,} more" * (len(lost) > _MAX_NAMED)
            why = "no snapshot keeps a file that is over 20 MB or unreadable, or has a key in it"
            self._listener(Warned(f"The change to {names}{more} cannot be undone: {why}."))

    def _record(
        self,
        store: Store,
        differences: list[Difference],
        like: Edit,
        claimed: dict[str, tuple[str, str]],
    ) -> list[str]:
        """Gives the paths whose change cannot be undone."""
        edits, earlier, lost, runs = [], [], [], by_path(self._take_tool_edits())
        with self._snapshots.store.reading() as read:

            def kept(entry: Entry | None) -> State:
                if entry is None:
                    return ABSENT
                data = b"" if entry.blob == EMPTY else read(entry.blob) if entry.is_kept else None
                return State(NOT_KEPT if data is None else store.keep(data), entry.mode)

            def between(path: str, old: State, new: State) -> Edit:
                by = "other" if path in claimed else like.by
                return Edit(like.prompt, path, old.version, new.version, old.mode, new.mode or 0, by)

            for path, before, after in differences:
                old, new = kept(before), kept(after)
                if old.version == NOT_KEPT or (old == ABSENT and new.version == NOT_KEPT):
                    lost.append(path)
                    continue
                if claimed.get(path) == (old.version, new.version):
                    continue
                if run := runs.get(path):  # A tool edited it meanwhile, and that is recorded already.
                    if not old.matches(run[0].old, True):
                        earlier.append(
                            (replace(between(path, old, run[0].old), prompt=run[0].prompt), len(run))
                        )
                    old = State(run[-1].after, run[-1].mode and run[-1].mode | stat.S_IFREG)
                if not new.matches(old, True):
                    edits.append(between(path, old, new))
        for edit, ahead in earlier:
            store.add([edit], ahead)
        store.add(edits)
        self._claims.publish((edit.path, edit.before, edit.after) for edit in edits if edit.by != "other")
        return lost
