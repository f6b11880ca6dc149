"""Reads a growing log again and again, at a bounded rate."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.files.logs import changes_of

# For a log that is missing, and for file systems that give no events.
SLOW_SECONDS = 1.0
# A flood of output must leave time for keys.
REST_SECONDS = 0.1


async def follow(path: Path, read: Callable[[], Awaitable[None]]) -> None:
    """Calls `read` now and after each change, until cancelled."""
    changed, stop = asyncio.Event(), asyncio.Event()

    async def watch() -> None:
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        # The log may have grown before the watch, which begins before this task next waits.
        changed.set()
        async for _ in changes_of(path, stop, SLOW_SECONDS):
            changed.set()

    watcher = asyncio.create_task(watch())
    try:
        while True:
            changed.clear()
            await read()
            await asyncio.sleep(REST_SECONDS)
            await changed.wait()
    finally:
        # Cancelling the watcher instead would leave its thread running.
        stop.set()
        await despite_cancel(watcher)
