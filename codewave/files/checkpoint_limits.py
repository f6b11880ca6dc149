"""Bounds the disk that checkpoints take, by removing the oldest versions. Every call blocks.

Journals stay, so that a rewind which would need a removed version is refused, and not done by half.
"""

import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path

FOLDER_NAME = "checkpoints"
SESSION_BYTES = 200_000_000
PROJECT_BYTES = 1_000_000_000
DAYS = 30

# A version is named by its hash.
_VERSIONS = "[0-9a-f]" * 16 + "*"


def trim_session(folder: Path) -> int:
    """Gives the bytes that are still free."""
    return _trim(folder.glob(_VERSIONS), SESSION_BYTES)


def prune_project(sessions: Path, give_up: Callable[[], bool]) -> None:
    versions = sessions.glob(f"*/{FOLDER_NAME}/{_VERSIONS}")
    _trim(versions, PROJECT_BYTES, time.time() - DAYS * 86_400, give_up)


def _trim(
    versions: Iterable[Path], room: int, too_old: float = 0, give_up: Callable[[], bool] = lambda: False
) -> int:
    found = []
    for path in versions:
        if give_up():
            break
        with contextlib.suppress(OSError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
            room -= status.st_size
    for used, size, path in sorted(found):
        if give_up() or (used > too_old and room >= 0):
            break
        with contextlib.suppress(OSError):
            path.unlink()
            room += size
    return room
