"""A record on disk, of a task or of a running app. Whoever holds its lock is its one writer."""

import contextlib
import fcntl
import json
import os
from collections.abc import Collection

from codewave.base.redaction import redact


def make_private_folder(path: str) -> None:
    """Unlike `os.makedirs`, gives the missing parents the private mode too."""
    if not os.path.isdir(path):
        make_private_folder(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, 0o700)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def is_held(stem: str) -> bool:
    """Whether a living process holds the record at `stem`.json."""
    try:
        with open(f"{stem}.lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class RecordFile:
    """Holds the lock until closed. A disk that cannot be written never stops the task.

    `fault` says why the latest record is not stored. One that `is_fleeting` may be missing for a moment,
    and empty after a power cut.
    """

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self._lock: int | None = None
        self._latest = b""
        self._is_closed = self.is_fleeting = False
        self.fault: OSError | None = None
        with contextlib.suppress(OSError):
            self._take_lock()

    def write(self, record: object, secrets: Collection[str] = ()) -> None:
        self._latest = redact(json.dumps(record).encode(), secrets)
        self._store()

    def mend(self) -> None:
        """Stores the latest record again, if the disk refused it or someone deleted it."""
        if self.fault or not all(os.path.exists(self._stem + suffix) for suffix in (".json", ".lock")):
            self._store()

    def close(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                os.unlink(f"{self._stem}.lock")
            os.close(self._lock)
            self._lock = None
        self._latest, self._is_closed = b"", True

    def _take_lock(self) -> None:
        make_private_folder(os.path.dirname(self._stem))
        deleted, self._lock = self._lock, open_private(f"{self._stem}.lock", os.O_RDWR)
        if deleted is not None:
            os.close(deleted)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def _store(self) -> None:
        if self._is_closed:  # The record may have its next writer by now.
            return
        try:
            # Without its lock, a running task would be read as lost.
            if self._lock is None or not os.path.exists(f"{self._stem}.lock"):
                self._take_lock()
            with open(f"{self._stem}.new", "wb", opener=open_private) as file:
                file.write(self._latest)
            if self.is_fleeting:  # A file that replaces another is first written out, which is slow.
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{self._stem}.json")
            os.replace(f"{self._stem}.new", f"{self._stem}.json")
        except OSError as error:
            self.fault = error.with_traceback(None)
            with contextlib.suppress(OSError):
                os.unlink(f"{self._stem}.new")
        else:
            self.fault = None
