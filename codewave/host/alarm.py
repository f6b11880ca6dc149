"""Lets a reader of records sleep until one may have changed."""

import asyncio
import contextlib
import ctypes
import errno
import fcntl
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from codewave.base.concurrency import despite_cancel
from codewave.base.locks import is_held
from codewave.files.logs import changes_of

# inotify(7): IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE, IN_DELETE_SELF, IN_MOVE_SELF and IN_ONLYDIR.
# A record is saved by renaming, so the writes to the logs beside it need not wake anyone.
_ENTRIES_CHANGED = 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800 | 0x1000000
_OUT_OF_WATCHES = (errno.ENOSPC, errno.ENOMEM)


def wait_for_holder(stem: str) -> None:
    """Blocks. A holder lets go of the lock when its task ends, or by dying."""
    while is_held(stem):  # A lock that was deleted is made again.
        with contextlib.suppress(FileNotFoundError), open(f"{stem}.lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)


def call_after(block: Callable[[], object], then: Callable[[], object]) -> None:
    """For a wait that cannot be interrupted, so its thread must not hold up the exit."""
    loop = asyncio.get_running_loop()

    def wait() -> None:
        with contextlib.suppress(OSError):
            block()
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(then)

    threading.Thread(target=wait, daemon=True).start()


class Alarm:
    """Rings for the folders and holders that it is given, all of them in or below `root`.

    watchfiles wakes 40 times a second to look for signals, so it serves only where inotify cannot.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rung, self._closed = asyncio.Event(), asyncio.Event()
        self._holders: set[str] = set()
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._inotify, self._is_deaf = -1, True
        self._relay: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        if sys.platform == "linux":
            self._inotify = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._inotify >= 0:
            self._is_deaf = False
            asyncio.get_running_loop().add_reader(self._inotify, self._hear)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._inotify >= 0:
            asyncio.get_running_loop().remove_reader(self._inotify)
            self._is_deaf = True
            os.close(self._inotify)
        self._closed.set()
        if self._relay:
            await despite_cancel(self._relay)

    def watch_folder(self, path: str | Path) -> None:
        """For its entries, or for its making. Call it before each look; any thread may."""
        if self._add(path) == errno.ENOENT:
            self.watch_folder(os.path.dirname(path))
            self._add(path)  # It may have been made meanwhile.

    def watch_holder(self, stem: str) -> None:
        """For its end: a holder that is killed changes no file."""

        def ring() -> None:
            self._holders.discard(stem)
            self._rung.set()

        if stem not in self._holders:
            self._holders.add(stem)
            call_after(lambda: wait_for_holder(stem), ring)

    async def wait(self, seconds: float | None = None) -> None:
        """Returns at once if it has rung since the last wait."""
        if self._is_deaf and not self._relay:
            self._relay = asyncio.create_task(self._relay_changes())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        self._rung.clear()

    def _add(self, path: str | Path) -> int:
        if self._is_deaf:
            return 0
        if self._libc.inotify_add_watch(self._inotify, os.fsencode(path), _ENTRIES_CHANGED) >= 0:
            return 0
        if (error := ctypes.get_errno()) in _OUT_OF_WATCHES:
            self._is_deaf = True
        return error

    def _hear(self) -> None:
        os.read(self._inotify, 1 << 16)
        self._rung.set()

    async def _relay_changes(self) -> None:
        async for _ in changes_of(self._root, self._closed):
            self._rung.set()
