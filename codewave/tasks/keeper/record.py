"""A task's record on disk. Whoever holds its lock is its one writer."""

import contextlib
import fcntl
import json
import os
from collections.abc import Collection

from codewave.tasks.keeper.redaction import redact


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
    """Holds the lock until closed. A disk that cannot be written costs the record, never the task."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self._lock: int | None = None
        with contextlib.suppress(OSError):
            make_private_folder(os.path.dirname(stem))
            self._lock = open_private(f"{stem}.lock", os.O_RDWR)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def write(self, record: object, secrets: Collection[str] = ()) -> None:
        with contextlib.suppress(OSError):
            with open(f"{self._stem}.new", "wb", opener=open_private) as file:
                file.write(redact(json.dumps(record).encode(), secrets))
            os.replace(f"{self._stem}.new", f"{self._stem}.json")

    def close(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                os.unlink(f"{self._stem}.lock")
            os.close(self._lock)
            self._lock = None
