"""What one session's agents changed in files, kept so that it can be shown and undone."""

import asyncio
import contextlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from codewave.concurrency import despite_cancel
from codewave.errors import FileError
from codewave.files.checkpoint_limits import trim_session
from codewave.files.disk import read_bytes, real, write_bytes
from codewave.files.seen import version_of
from codewave.files.text import printable
from codewave.files.writer import FileChange

FORMAT_VERSION = 1

T = TypeVar("T")


class ChangedSince(FileError):
    """Undoing would discard what a person or a command did to these files later."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        names = printable(", ".join(map(str, paths)))
        super().__init__(f"Something else changed {names} after the agent.", "Nothing was restored.")


@dataclass(frozen=True)
class ChangedFile:
    """The sum of some edits to one file. Each version is a hash; an empty one means no file."""

    path: Path
    first_prompt: int
    before: str
    after: str


@dataclass(frozen=True)
class _Edit:
    prompt: int
    path: str
    before: str
    after: str


class Checkpoints:
    """`prompt_number` gives the newest prompt's number. Numbers only grow, also after a rewind."""

    def __init__(self, folder: Path, prompt_number: Callable[[], int]) -> None:
        self.observers: list[Callable[[], None]] = []
        self._store, self._prompt_number = _Store(folder), prompt_number
        self._unsaved: deque[tuple[int, FileChange]] = deque()
        self._lock = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None

    def record(self, change: FileChange) -> None:
        self._unsaved.append((self._prompt_number(), change))
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save(), name="checkpoints")
        self._announce()

    async def changes(self, since_prompt: int = 0) -> list[ChangedFile]:
        """One entry a file. By default, the whole session's."""
        return await self._use(lambda: _summed(self._store.since(since_prompt)))

    async def changes_by_prompt(self) -> dict[int, list[ChangedFile]]:
        def group() -> dict[int, list[ChangedFile]]:
            groups: dict[int, list[_Edit]] = {}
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

    async def close(self) -> None:
        if self._saver:
            await despite_cancel(self._saver)
        await despite_cancel(self._save())

    async def _undo(self, since_prompt: int, only: str | None, force: bool) -> list[Path]:
        try:
            return await self._use(lambda: _undo(self._store, since_prompt, only, force))
        finally:
            self._announce()

    async def _save(self) -> None:
        # What the disk refuses stays in memory. The next use tries again, and reports the failure.
        with contextlib.suppress(FileError):
            while self._unsaved:
                await self._use(lambda: None)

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

    def _announce(self) -> None:
        for observer in self.observers:
            observer()


class _Store:
    """An append-only journal, and a file for each content, named by its hash. Every call blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.edits: list[_Edit] = []
        self._journal = folder / "journal.jsonl"
        self._is_loaded = False
        self._room = 0

    def load(self) -> None:
        if self._is_loaded:
            return
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else []:
            # A crash may have torn a line.
            with contextlib.suppress(ValueError, TypeError, KeyError):
                entry = json.loads(line)
                if entry["version"] > FORMAT_VERSION:
                    raise FileError(f"{self._journal} is from a newer CodeWave.", "Upgrade to use it.")
                if "edit" in entry:
                    self.edits.append(_Edit(**entry["edit"]))
                else:
                    self._drop(**entry["undone"])
        self._is_loaded = True

    def since(self, prompt: int) -> list[_Edit]:
        return [edit for edit in self.edits if edit.prompt >= prompt]

    def content(self, version: str, path: Path) -> bytes | None:
        try:
            data = (self.folder / version).read_bytes() if version else None
        except FileNotFoundError:
            raise FileError(
                f"That version of {printable(path.name)} is no longer kept: old checkpoints are removed.",
                "Go back less far, or rewind only the conversation.",
            ) from None
        if version_of(data).hex() != version:
            raise FileError(f"The checkpoint {self.folder / version} is damaged.", "Nothing was restored.")
        return data

    def add(self, prompt: int, change: FileChange) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        edit = _Edit(prompt, str(change.path), self._keep(change.before), self._keep(change.after))
        self._append({"edit": asdict(edit)})
        self.edits.append(edit)
        if self._room < 0:
            self._room = trim_session(self.folder)

    def forget(self, path: str, since: int) -> None:
        self._append({"undone": {"path": path, "since": since}})
        self._drop(path, since)

    def _drop(self, path: str, since: int) -> None:
        self.edits = [edit for edit in self.edits if edit.path != path or edit.prompt < since]

    def _keep(self, data: bytes | None) -> str:
        version = version_of(data).hex()
        if data is None:
            return version
        try:
            os.utime(self.folder / version)  # The versions that are longest unused are removed first.
        except FileNotFoundError:
            draft = self.folder / "draft"
            with open(draft, "wb", opener=_private) as file:
                file.write(data)
            draft.replace(self.folder / version)
            self._room -= len(data)
        return version

    def _append(self, entry: dict[str, object]) -> None:
        # The line end comes first, so that a torn line never spoils the next.
        with open(self._journal, "a", encoding="ascii", opener=_private) as file:
            file.write("\n" + json.dumps({"version": FORMAT_VERSION, **entry}))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _by_path(edits: Iterable[_Edit]) -> dict[str, list[_Edit]]:
    runs: dict[str, list[_Edit]] = {}
    for edit in edits:
        runs.setdefault(edit.path, []).append(edit)
    return runs


def _summed(edits: Iterable[_Edit]) -> list[ChangedFile]:
    return [
        ChangedFile(Path(path), run[0].prompt, run[0].before, run[-1].after)
        for path, run in sorted(_by_path(edits).items())
        if run[0].before != run[-1].after
    ]


def _undo(store: _Store, since: int, only: str | None, force: bool) -> list[Path]:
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
                _put(Path(path), store.content(run[0].before, Path(path)))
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


def _put(path: Path, data: bytes | None) -> None:
    if real(path) != path:
        raise FileError(f"{path} is now a link to another place.")
    if data is not None:
        write_bytes(path, data)
        return
    try:
        path.unlink()
    except OSError as error:
        raise FileError(f"Cannot remove {path}: {error.strerror}.") from None
