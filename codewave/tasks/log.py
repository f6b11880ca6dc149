"""Reads a task's log while its writer goes on."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from codewave.tasks.keeper.capped_log import GAP_SIZE, dropped_bytes, head_size
from codewave.tasks.keeper.text import decode, last_frames, plain

TAIL_BYTES = 1 << 16

_READ_BYTES = 1 << 18
# A tail is read many times a second.
_TAIL_REACH_BYTES = 1 << 23


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[int]:
    # Without O_NONBLOCK, a named pipe in the log's place would hang the reader.
    log = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield log
    finally:
        os.close(log)


def read_tail(path: str | Path, size: int = TAIL_BYTES) -> str:
    """The end of a log, from the start of a line where one is in reach. Raises OSError."""
    with _opened(path) as log:
        return _end(log, size, _TAIL_REACH_BYTES)[0]


def read_head(path: str | Path, size: int) -> str:
    """The start of a log as plain text. Raises OSError."""
    kept, position = b"", 0
    with _opened(path) as log:
        while len(kept) < size and (data := os.pread(log, TAIL_BYTES, position)):
            kept, position = last_frames(kept + data), position + len(data)
    return plain(decode(kept[:size]))


def read_excerpt(path: str | Path, size: int) -> tuple[str, bool]:
    """A log as plain text of about `size` bytes at most, and whether that is all of it. Raises OSError."""
    with _opened(path) as log:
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


class LogReader:
    """Reads each byte once. Its `position` counts the task's output, dropped parts included."""

    def __init__(self, path: str | Path, limit: int, position: int = 0) -> None:
        self._path, self._limit = path, limit
        self.position = position

    def end(self) -> int:
        """The position of the log's present end."""
        with _opened(self._path) as log:
            dropped = dropped_bytes(log, self._limit)
            return os.fstat(log).st_size + (dropped and dropped - GAP_SIZE)

    def read(self) -> bytes:
        """The next piece, or the log's note of a gap if it fell behind; empty at the end."""
        with _opened(self._path) as log:
            head, dropped = head_size(self._limit), dropped_bytes(log, self._limit)
            if dropped and head <= self.position < head + dropped:
                self.position = head + dropped
                return os.pread(log, GAP_SIZE, head)
            if dropped and self.position < head:
                data = os.pread(log, min(_READ_BYTES, head - self.position), self.position)
            else:
                data = os.pread(log, _READ_BYTES, self.position - (dropped and dropped - GAP_SIZE))
        self.position += len(data)
        return data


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
