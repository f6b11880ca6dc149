"""Follows a task's log from start to end, across the gap that its size limit makes."""

import os
from pathlib import Path

from codewave.files.logs import opened_log
from codewave.tasks.keeper.capped_log import GAP_SIZE, dropped_bytes, head_size

_READ_BYTES = 1 << 18


class LogReader:
    """Reads each byte once. Its `position` counts the task's output, dropped parts included."""

    def __init__(self, path: str | Path, limit: int, position: int = 0) -> None:
        self._path, self._limit = path, limit
        self.position = position

    def end(self) -> int:
        """The position of the log's present end."""
        with opened_log(self._path) as log:
            dropped = dropped_bytes(log, self._limit)
            return os.fstat(log).st_size + (dropped and dropped - GAP_SIZE)

    def read(self) -> bytes:
        """The next piece, or the log's note of a gap if it fell behind; empty at the end."""
        with opened_log(self._path) as log:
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
