"""Tells when a file or a folder may have changed."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.files.logs import changes_of


@contextlib.asynccontextmanager
async def watching(path: Path, every: float) -> AsyncIterator[asyncio.Queue[None]]:
    """The queue gets an item after a change, and `every` so many seconds, unless it has one."""
    changes, stop = asyncio.Queue[None](1), asyncio.Event()

    async def relay() -> None:
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        async for _ in changes_of(path, stop, every):
            if changes.empty():
                changes.put_nowait(None)

    relaying = asyncio.create_task(relay())
    try:
        yield changes
    finally:
        stop.set()
        await despite_cancel(relaying)
