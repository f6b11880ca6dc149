"""A log of bounded size that keeps its beginning and its latest output."""

import contextlib
import os
import re

from codewave.base.locks import make_private_folder, open_private

_GAP = b"\n[CodeWave dropped %15d bytes of output here, to keep this log below its size limit]\n"
GAP_SIZE = len(_GAP % 0)
_SKIPPED = b"\n[CodeWave lost %d bytes of output here, which the disk did not take]\n"
_CUT_SHORT = b"\n[CodeWave cut this log short: the disk did not take the rest]\n"
_COPY_SIZE = 1 << 18
_MAX_WAITING_BYTES = 1 << 20


def head_size(limit: int) -> int:
    return limit // 10


def dropped_bytes(log: int, limit: int) -> int:
    """How much output the gap in this open log stands for; 0 if it has none."""
    gap = os.pread(log, GAP_SIZE, head_size(limit))
    count = re.search(rb"\d+", gap)
    return int(count[0]) if count and gap == _GAP % int(count[0]) else 0


class CappedLog:
    """Shrinks in place, so that readers keep their file.

    The latest output that the disk refuses waits in memory, and a line in the log marks what is lost.
    """

    def __init__(self, path: str, limit: int, is_resumed: bool = False) -> None:
        self._path, self._limit = path, limit
        self._size = 0
        self.written = 0
        self._waiting = bytearray()
        self._skipped = 0
        self._file: int | None = None
        if is_resumed:
            with contextlib.suppress(OSError):
                self._file = os.open(path, os.O_RDWR)
                self._size, dropped = os.fstat(self._file).st_size, dropped_bytes(self._file, limit)
                self.written = self._size + (dropped and dropped - GAP_SIZE)
        self.mend()

    def last(self, size: int) -> bytes:
        return os.pread(self._file, size, max(0, self._size - size)) if self._file and self._size else b""

    @property
    def unlogged(self) -> int:
        """How many bytes the log's end lacks."""
        return self._skipped + len(self._waiting)

    def write(self, data: bytes) -> None:
        if not self.unlogged:
            data = self._append(data)
        self._waiting += data
        if len(self._waiting) > _MAX_WAITING_BYTES:
            self._catch_up()
        if (excess := len(self._waiting) - _MAX_WAITING_BYTES) > 0:
            self._skipped += excess
            del self._waiting[:excess]

    def mend(self) -> None:
        """Brings a deleted log back, and writes what waits."""
        if self._file is None or not os.path.lexists(self._path):
            with contextlib.suppress(OSError):
                self._create()
        self._catch_up()

    def close(self) -> None:
        if self._file is None:
            return
        if self.unlogged:
            # Even a full disk lets bytes be overwritten.
            with contextlib.suppress(OSError):
                os.pwrite(self._file, _CUT_SHORT, max(0, self._size - len(_CUT_SHORT)))
        os.close(self._file)
        self._file = None

    def _create(self) -> None:
        make_private_folder(os.path.dirname(self._path))
        fresh = open_private(self._path, os.O_RDWR | os.O_TRUNC)
        if self._file is not None:
            try:
                with open(fresh, "wb", closefd=False) as copy:
                    for offset in range(0, self._size, _COPY_SIZE):
                        copy.write(os.pread(self._file, _COPY_SIZE, offset))
            except OSError:
                os.close(fresh)
                os.unlink(self._path)
                raise
            os.close(self._file)
        self._file = fresh

    def _catch_up(self) -> None:
        if self._skipped:
            if self._append(_SKIPPED % self._skipped):
                return
            self._skipped = 0
        while piece := bytes(self._waiting[:_COPY_SIZE]):
            refused = self._append(piece)
            del self._waiting[: len(piece) - len(refused)]
            if refused:
                return

    def _append(self, data: bytes) -> bytes:
        """Gives what the disk did not take."""
        with contextlib.suppress(OSError):
            while data and self._file is not None:
                if self._size >= self._limit:
                    self._drop_middle(self._file)
                count = os.pwrite(self._file, data[: self._limit - self._size], self._size)
                self._size += count
                self.written += count
                data = data[count:]
        return data

    def _drop_middle(self, file: int) -> None:
        head, tail = head_size(self._limit), self._limit // 4
        for offset in range(0, tail, _COPY_SIZE):
            part = os.pread(file, _COPY_SIZE, self._size - tail + offset)
            os.pwrite(file, part, head + GAP_SIZE + offset)
        self._size = head + GAP_SIZE + tail
        os.ftruncate(file, self._size)
        os.pwrite(file, _GAP % (self.written - head - tail), head)
