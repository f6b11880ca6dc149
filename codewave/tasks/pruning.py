"""Removes old finished tasks. It blocks, so call it in a thread."""

import contextlib
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from codewave.config import TaskSettings
from codewave.tasks.store import read_record, remove_files

_DAY = 86_400


def prune(
    sessions: Path,
    settings: TaskSettings,
    reported: Callable[[Path], Collection[str] | None],
    give_up: Callable[[], bool],
) -> None:
    """Oldest first, until none is too old and all fit the size limit.

    `reported` gives the tasks whose end a session has recorded, or None if the session is in use.
    """
    found = _last_change_and_size(sessions, give_up)
    excess = sum(size for _, size in found.values()) - settings.prune_above_mb * 1e6
    too_old = time.time() - settings.prune_after_days * _DAY
    for stem, (changed, size) in sorted(found.items(), key=lambda item: item[1]):
        if give_up() or (changed > too_old and excess <= 0):
            return
        record, heard = read_record(Path(f"{stem}.json")), reported(Path(stem).parents[1])
        if record is None or record.task.running or heard is None:
            continue
        if record.awaits_main_agent and record.task.id not in heard:
            continue
        remove_files(stem)
        excess -= size


def _last_change_and_size(sessions: Path, give_up: Callable[[], bool]) -> dict[str, tuple[float, int]]:
    found: dict[str, tuple[float, int]] = {}
    for path in sessions.glob("*/tasks/*"):
        if give_up():
            break
        with contextlib.suppress(OSError):
            stem, status = os.path.splitext(path)[0], path.stat()
            changed, size = found.get(stem, (0, 0))
            found[stem] = (max(changed, status.st_mtime), size + status.st_size)
    return found
