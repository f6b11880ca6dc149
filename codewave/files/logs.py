"""Reads a task's log while its writer goes on."""

import asyncio
import contextlib
import importlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.base.text import decode, last_frames, plain

TAIL_BYTES = 1 << 16

# A tail is read many times a second.
_TAIL_REACH_BYTES = 1 << 23


@contextlib.contextmanager
def opened_log(path: str | Path) -> Iterator[int]:
    # Without O_NONBLOCK, a named pipe in the log's place would hang the reader.
    log = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield log
    finally:
        os.close(log)


def read_tail(path: str | Path, size: int = TAIL_BYTES) -> str:
    """The end of a log, from the start of a line where one is in reach. Raises OSError."""
    with opened_log(path) as log:
        return _end(log, size, _TAIL_REACH_BYTES)[0]


def read_head(path: str | Path, size: int) -> str:
    """The start of a log as plain text. Raises OSError."""
    kept, position = b"", 0
    with opened_log(path) as log:
        while len(kept) < size and (data := os.pread(log, TAIL_BYTES, position)):
            kept, position = last_frames(kept + data), position + len(data)
    return plain(decode(kept[:size]))


def read_excerpt(path: str | Path, size: int) -> tuple[str, bool]:
    """A log as plain text of about `size` bytes at most, and whether that is all of it. Raises OSError."""
    with opened_log(path) as log:
        total = os.fstat(log).st_size
        text, whole = _end(log, size, total)
        if whole:
            return plain(text), True
        tail = plain(_end(log, size - size // 3, total)[0])
    head = read_head(path, size // 3)
    return f"{head}\n[… about {total - size:,} bytes left out; the log is {path} …]\n{tail}", False


def _end(log: int, size: int, reach: int) -> tuple[str, bool]:
    """The last `size` bytes that were not drawn over, and whether there are no others."""
    total = start = os.fstat(log).st_size
    kept = b""
    while start and len(kept) <= size and total - start < reach:
        count = min(start, max(size + 1, TAIL_BYTES))
        start -= count
        kept = last_frames(os.pread(log, count, start) + kept)
    if not start and len(kept) <= size:
        return decode(kept), True
    return decode(kept[-size:].partition(b"\n")[2] or kept[-size:]), False


async def changes_of(path: str | Path, stop: asyncio.Event, every: float = 1) -> AsyncGenerator[None, None]:
    """Yields when the file changes, and `every` so many seconds for file systems that give no events."""
    import watchfiles

    try:
        async for _ in watchfiles.awatch(
            path,
            watch_filter=None,
            debounce=100,
            step=25,
            stop_event=stop,
            rust_timeout=int(every * 1000),
            yield_on_timeout=True,
        ):
            yield
    except* (OSError, RuntimeError, UnicodeError):
        pass  # the file is gone, its path is not UTF-8, or the system is out of watches
    while not stop.is_set():
        yield
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), every)


@contextlib.asynccontextmanager
async def watching(path: Path, every: float) -> AsyncIterator[asyncio.Queue[None]]:
    """The queue gets an item after a change, and `every` so many seconds, unless it has one."""
    changes, stop = asyncio.Queue[None](1), asyncio.Event()

    async def relay() -> None:
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        changes.put_nowait(
            None
        )  # It may have changed before the watch, which begins when this task next waits.
        async for _ in changes_of(path, stop, every):
            if changes.empty():
                changes.put_nowait(None)

    relaying = asyncio.create_task(relay())
    try:
        yield changes
    finally:
        stop.set()
        await despite_cancel(relaying)
