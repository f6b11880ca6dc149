"""Follows changes in some folders, and not below them, so that a build's output costs nothing."""

import asyncio
import contextlib
import importlib
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

# Where the system gives no events, as when it is out of watches.
RETRY_SECONDS = 2.0
# A flood of changes must leave time for keys: the rest after a refresh, as a multiple of its length.
REST = 4


class DiskWatch:
    def __init__(self, refresh: Callable[[], Awaitable[None]]) -> None:
        self._refresh = refresh
        self._folders: frozenset[Path] = frozenset()
        self._outdated = asyncio.Event()
        self._is_due = self._is_closed = False
        self._watcher: asyncio.Task[None] | None = None
        self._refresher: asyncio.Task[None] | None = None

    def follow(self, folders: Iterable[Path]) -> None:
        """Replaces the folders. With none, nothing runs."""
        if self._is_closed or (wanted := frozenset(folders)) == self._folders:
            return
        self._folders = wanted
        self._outdated.set()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())

    async def close(self) -> None:
        self.follow(())
        self._is_closed = True
        if self._refresher:
            self._refresher.cancel()
        if tasks := [task for task in (self._watcher, self._refresher) if task]:
            await asyncio.wait(tasks)

    async def _watch(self) -> None:
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        while self._folders:
            self._outdated = asyncio.Event()
            try:
                await self._watch_until_outdated(self._folders)
            except* (OSError, RuntimeError, UnicodeError):  # such as at a name that is not UTF-8
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._outdated.wait(), RETRY_SECONDS)

    async def _watch_until_outdated(self, wanted: frozenset[Path]) -> None:
        from watchfiles import Change, awatch

        watched = await asyncio.to_thread(_nearest_existing, wanted)
        # Something may have changed before the watch, which begins before this task next waits.
        self._changed()
        batches = awatch(
            *watched, watch_filter=None, recursive=False, debounce=200, step=100, stop_event=self._outdated
        )
        async for batch in batches:
            self._changed()
            # A folder that has come or gone needs a new watch.
            if any(Path(path) in watched for kind, path in batch if kind == Change.deleted) or (
                watched != wanted and watched != await asyncio.to_thread(_nearest_existing, wanted)
            ):
                self._outdated.set()

    def _changed(self) -> None:
        self._is_due = True
        if not self._is_closed and (self._refresher is None or self._refresher.done()):
            self._refresher = asyncio.create_task(self._refresh_while_due())

    async def _refresh_while_due(self) -> None:
        while self._is_due:
            self._is_due, began = False, time.monotonic()
            await self._refresh()
            await asyncio.sleep(REST * (time.monotonic() - began))


def _nearest_existing(folders: Iterable[Path]) -> set[Path]:
    return {
        next(above for above in (folder, *folder.parents) if os.access(above, os.R_OK)) for folder in folders
    }
