"""A log of bounded size that keeps its beginning and its latest output."""

import contextlib
import os
import re

from codewave.tasks.keeper.record import open_private

_GAP = b"\n[CodeWave dropped %15d bytes of output here, to keep this log below its size limit]\n"
GAP_SIZE = len(_GAP % 0)
_COPY_SIZE = 1 << 18


def head_size(limit: int) -> int:
    return limit // 10


def dropped_bytes(log: int, limit: int) -> int:
    """How much output the gap in this open log stands for; 0 if it has none."""
    gap = os.pread(log, GAP_SIZE, head_size(limit))
    count = re.search(rb"\d+", gap)
    return int(count[0]) if count and gap == _GAP % int(count[0]) else 0


class CappedLog:
    """Shrinks in place, so that readers keep their file. Output that the disk refuses is let go."""

    def __init__(self, path: str, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self.written = 0
        self._file: int | None = None
        with contextlib.suppress(OSError):
            self._file = open_private(path, os.O_RDWR | os.O_TRUNC)

    def write(self, data: bytes) -> None:
        if self._file is None:
            return
        with contextlib.suppress(OSError):
            while data:
                if self._size >= self._limit:
                    self._drop_middle(self._file)
                count = os.pwrite(self._file, data[: self._limit - self._size], self._size)
                self._size += count
                self.written += count
                data = data[count:]

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _drop_middle(self, file: int) -> None:
        head, tail = head_size(self._limit), self._limit // 4
        for offset in range(0, tail, _COPY_SIZE):
            part = os.pread(file, _COPY_SIZE, self._size - tail + offset)
            os.pwrite(file, part, head + GAP_SIZE + offset)
        self._size = head + GAP_SIZE + tail
        os.ftruncate(file, self._size)
        os.pwrite(file, _GAP % (self.written - head - tail), head)
