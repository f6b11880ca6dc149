"""Reads a task's log while its writer goes on."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from codewave.tasks.keeper.capped_log import GAP_SIZE, dropped_bytes, head_size
from codewave.tasks.keeper.text import decode, plain

TAIL_BYTES = 1 << 16

_READ_BYTES = 1 << 18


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
        start = max(0, os.fstat(log).st_size - size)
        data = os.pread(log, size, start)
    return decode((data.partition(b"\n")[2] or data) if start else data)


def read_excerpt(path: str | Path, size: int) -> tuple[str, bool]:
    """A log as plain text of about `size` bytes at most, and whether that is all of it. Raises OSError."""
    with _opened(path) as log:
        total = os.fstat(log).st_size
        if total <= size:
            return plain(decode(os.pread(log, size, 0))), True
        head = plain(decode(os.pread(log, size // 3, 0)))
    tail = plain(read_tail(path, size - size // 3))
    return f"{head}\n[… about {total - size:,} bytes left out; the log is {path} …]\n{tail}", False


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
