"""What one session's agents changed in files, kept so that it can be shown and undone."""

import asyncio
import contextlib
import stat
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.errors import FileError
from codewave.events import FilesChanged, Listener, Warned
from codewave.files.checkpoint_store import Edit, Store
from codewave.files.disk import read_bytes, real, write_bytes
from codewave.files.seen import version_of
from codewave.files.text import printable
from codewave.files.writer import FileChange
from codewave.records import ChangedFile

_RETRY_SECONDS = 1
_PRIVATE = 0o600

T = TypeVar("T")


class ChangedSince(FileError):
    """Undoing would discard what a person or a command did to these files later."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        names = printable(", ".join(map(str, paths)))
        super().__init__(f"Something else changed {names} after the agent.", "Nothing was restored.")


class Checkpoints:
    """`prompt_number` gives the newest prompt's number. Numbers only grow, also after a rewind.

    `writing` is the lock under which agents edit, since a background subagent may do so during an undo.
    """

    def __init__(
        self, folder: Path, prompt_number: Callable[[], int], writing: asyncio.Lock, listener: Listener
    ) -> None:
        self._store, self._prompt_number = Store(folder), prompt_number
        self._writing, self._listener = writing, listener
        self._unsaved: deque[tuple[int, FileChange, int | None]] = deque()
        self._failure: str | None = None
        self._lock = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None

    def record(self, change: FileChange) -> None:
        # A write keeps the mode. By the time that this is saved, a command may have removed the file.
        self._unsaved.append((self._prompt_number(), change, _mode_of(change.path)))
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save(), name="checkpoints")
        self._listener(FilesChanged())

    async def changes(self, since_prompt: int = 0) -> list[ChangedFile]:
        """One entry a file. By default, the whole session's."""
        return await self._use(lambda: _summed(self._store.since(since_prompt)))

    async def changes_by_prompt(self) -> dict[int, list[ChangedFile]]:
        def group() -> dict[int, list[ChangedFile]]:
            groups: dict[int, list[Edit]] = {}
            for edit in self._store.edits:
                groups.setdefault(edit.prompt, []).append(edit)
            return {prompt: files for prompt, edits in groups.items() if (files := _summed(edits))}

        return await self._use(group)

    async def contents(self, file: ChangedFile) -> tuple[bytes | None, bytes | None]:
        """Before and after."""
        content = self._store.content
        return await self._use(lambda: (content(file.before, file.path), content(file.after, file.path)))

    async def restore(self, since_prompt: int, force: bool = False) -> list[Path]:
        """Puts every file back as it was before that prompt. Gives those that it changed."""
        return await self._undo(since_prompt, None, force)

    async def revert(self, path: Path, since_prompt: int = 0, force: bool = False) -> None:
        await self._undo(since_prompt, str(path), force)

    def unsaved(self) -> str | None:
        """A sentence on the edits that the disk has refused so far."""
        paths = dict.fromkeys(str(change.path) for _, change, _ in self._unsaved.copy())
        if not paths or not self._failure:
            return None
        names = printable(", ".join(paths))
        return f"The checkpoints that would undo the edits to {names} are not saved. {self._failure}"

    async def close(self) -> None:
        if self._saver:
            self._saver.cancel()
            await despite_cancel(asyncio.wait([self._saver]))
        await despite_cancel(self._try_to_save())

    async def _undo(self, since_prompt: int, only: str | None, force: bool) -> list[Path]:
        try:
            async with self._writing:
                return await self._use(lambda: _undo(self._store, since_prompt, only, force))
        finally:
            self._listener(FilesChanged())

    async def _save(self) -> None:
        while self._unsaved:
            had_failed = self._failure is not None
            await self._try_to_save()
            if self._failure:
                if not had_failed:
                    self._listener(Warned(f"{self._failure} They are saved as soon as there is room."))
                await asyncio.sleep(_RETRY_SECONDS)
        self._failure = None

    async def _try_to_save(self) -> None:
        try:
            await self._use(lambda: None)
        except FileError as error:
            self._failure = error.cause
        else:
            self._failure = None

    async def _use(self, work: Callable[[], T]) -> T:
        def run() -> T:
            try:
                self._store.load()
                while self._unsaved:
                    self._store.add(*self._unsaved[0])
                    self._unsaved.popleft()
                return work()
            except OSError as error:
                raise FileError(
                    f"Cannot use the checkpoints in {self._store.folder}: {error.strerror}.",
                    "Check that the folder is whole and writable, and that its disk has room.",
                ) from None

        async with self._lock:
            return await despite_cancel(asyncio.to_thread(run))


def _by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    runs: dict[str, list[Edit]] = {}
    for edit in edits:
        runs.setdefault(edit.path, []).append(edit)
    return runs


def _summed(edits: Iterable[Edit]) -> list[ChangedFile]:
    return [
        ChangedFile(Path(path), run[0].prompt, run[0].before, run[-1].after)
        for path, run in sorted(_by_path(edits).items())
        if run[0].before != run[-1].after
    ]


def _undo(store: Store, since: int, only: str | None, force: bool) -> list[Path]:
    runs = _by_path(edit for edit in store.since(since) if only in (None, edit.path))
    now = {path: _version_now(Path(path)) for path in runs}
    due = {path: run for path, run in runs.items() if now[path] != run[0].before}
    contested = [
        Path(path)
        for path, run in due.items()
        if [edit.after for edit in run] != [*(edit.before for edit in run[1:]), now[path]]
    ]
    if contested and not force:
        raise ChangedSince(contested)
    for path, run in due.items():
        store.content(run[0].before, Path(path))  # A damaged or removed one is found before any file changes.
    failures = []
    for path, run in runs.items():
        try:
            if path in due:
                data = store.content(run[0].before, Path(path))
                _put(Path(path), data, run[0].mode, may_be_another=Path(path) in contested)
            store.forget(path, since)
        except FileError as error:
            failures.append(error.cause)
    if failures:
        raise FileError(" ".join(failures), "Any other files were restored. Mend that, and try again.")
    return [Path(path) for path in due]


def _version_now(path: Path) -> str | None:
    """None for what is no longer a readable file."""
    try:
        return version_of(read_bytes(path)).hex()
    except FileError:
        return None


def _mode_of(path: Path) -> int | None:
    try:
        return path.stat().st_mode & 0o777
    except OSError:
        return None


def _put(path: Path, data: bytes | None, mode: int | None, may_be_another: bool) -> None:
    if real(path) != path:
        raise FileError(f"{path} is now a link to another place.")
    try:
        if data is None:
            path.unlink()
        elif (now := _mode_of(path)) is None:
            _bring_back(path, data, _PRIVATE if mode is None else mode)
        else:
            if may_be_another and mode is not None and path.is_file():
                # Others get no right to the old content that they lacked then, or lack now.
                with contextlib.suppress(PermissionError):  # It is another user's file.
                    path.chmod(mode & (now | stat.S_IRWXU))
            write_bytes(path, data)
    except OSError as error:
        raise FileError(f"Cannot {'remove' if data is None else 'write'} {path}: {error.strerror}.") from None


def _bring_back(path: Path, data: bytes, mode: int) -> None:
    """The file is private until it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(_PRIVATE, exist_ok=False)
    try:
        write_bytes(path, data)
    except FileError:
        path.unlink()
        raise
    path.chmod(mode)
