"""The one way by which a workspace's agents change files."""

import asyncio
import copy
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.base.values import dataclass
from codewave.files.disk import read_bytes, write_bytes
from codewave.files.seen import Version, version_of

# Gets a file's bytes (None if there is no file) and gives the new ones. It runs in a thread.
Revise = Callable[[bytes | None], bytes]


@dataclass(frozen=True)
class FileChange:
    """`before` is None for a new file."""

    path: Path
    before: bytes | None
    after: bytes


class FileWriter:
    """Paths are given with their links resolved. `on_change` hears of each change, on the event loop."""

    def __init__(self, on_change: Callable[[FileChange], None] = lambda change: None) -> None:
        self.on_change = on_change
        # One lock for all files, because hard links give one file many paths.
        self.lock = asyncio.Lock()
        self._runs: dict[Path, deque[Version]] = {}

    def observed(self, on_change: Callable[[FileChange], None]) -> "FileWriter":
        """The same writer, whose `on_change` hears only of the changes made through it."""
        writer = copy.copy(self)
        writer.on_change = on_change
        return writer

    async def preview(self, path: Path, revise: Revise) -> FileChange:
        async with self.lock:
            return await asyncio.to_thread(_plan, path, revise)

    async def change(self, path: Path, revise: Revise) -> FileChange:
        """Once the write has begun, a cancel waits for it."""
        async with self.lock:
            return await despite_cancel(self._land(path, revise))

    async def save(self, path: Path, data: bytes, over: Collection[str] | None) -> bool:
        """The person's own save, with no checkpoint. False if the disk's version is not in `over`."""

        def write() -> bool:
            if (
                over is not None
                and (now := read_bytes(path)) is not None
                and version_of(now).hex() not in over
            ):
                return False
            write_bytes(path, data)
            return True

        async with self.lock:
            return await despite_cancel(asyncio.to_thread(write))

    def only_agents_changed(self, path: Path, earlier: Version, now: Version) -> bool:
        """Whether nothing but this writer came between two versions. Meant for a `Revise` to ask."""
        run = self._runs.get(path, deque())
        return earlier == now or (earlier in run and run[-1] == now)

    def adopt(self, path: Path, before: Version, after: Version) -> None:
        """Counts a change as an agent's, as one that its hook made is."""
        if path not in self._runs or self._runs[path][-1] != before:
            self._runs[path] = deque([before], maxlen=1000)
        self._runs[path].append(after)

    async def _land(self, path: Path, revise: Revise) -> FileChange:
        change = await asyncio.to_thread(self._write, path, revise)
        if change.after != change.before:
            self.on_change(change)
        return change

    def _write(self, path: Path, revise: Revise) -> FileChange:
        change = _plan(path, revise)
        if change.after != change.before:
            write_bytes(path, change.after)
            self.adopt(path, version_of(change.before), version_of(change.after))
        return change


def _plan(path: Path, revise: Revise) -> FileChange:
    before = read_bytes(path)
    return FileChange(path, before, revise(before))
