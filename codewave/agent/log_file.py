"""The file of a session's log, which outlasts a full disk and its own deletion."""

import contextlib
import fcntl
import os
from pathlib import Path

from codewave.base.locks import make_private_folder, open_private


class LogFile:
    """Only ever appended to, and locked from `open` to `close`. What the disk refuses stays in `pending`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending = bytearray()
        self._file: int | None = None

    def open(self) -> int:
        """Makes the file anew, from the one that is still open, if that has lost its name."""
        with contextlib.suppress(FileNotFoundError):
            if self._file is not None and os.path.samestat(os.fstat(self._file), self.path.stat()):
                return self._file
        make_private_folder(str(self.path.parent))
        file = open_private(str(self.path), os.O_RDWR | os.O_APPEND)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A backup may have taken its place, and then only the rest is missing.
            if self._file is not None and (ours := _content(self._file)).startswith(there := _content(file)):
                self.pending[:0] = ours[len(there) :]
        except OSError:
            os.close(file)
            raise
        self.close()
        self._file = file
        return file

    def flush(self) -> None:
        if self.pending or self._file is not None:
            file = self.open()
            while self.pending:
                del self.pending[: os.write(file, self.pending)]

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None


def _content(descriptor: int) -> bytes:
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()
