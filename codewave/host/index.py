"""The task records of all of a project's sessions. Everything here blocks, so call it in a thread."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import field
from pathlib import Path

from codewave.base.locks import is_held
from codewave.base.values import dataclass
from codewave.errors import TaskError
from codewave.tasks.store import Tails, TaskRecord, read_record

# Two changes may get the same time stamp, so only a stamp that is this old proves that nothing changed.
_SETTLED_NS = 2_000_000_000
_IDS_NAMED = 5


@dataclass
class _Folder:
    stamp: int | None = None
    # By task id, each with its file's stamp.
    records: dict[str, tuple[int | None, TaskRecord]] = field(default_factory=dict)
    running: list[str] = field(default_factory=list)


class TaskIndex:
    """Remembers what it has read, so that another look costs little more than what has changed."""

    def __init__(self, sessions: Path) -> None:
        self._sessions = sessions
        self._folders: dict[str, _Folder] = {}
        self._paths: dict[str, str] = {}
        self._listed: list[TaskRecord] = []

    def records(self, watch: Callable[[str], object] = lambda _folder: None) -> list[TaskRecord]:
        """Those of background tasks, oldest first, without their tails. The same list while all is still.

        `watch` is given each folder before it is read.
        """
        watch(str(self._sessions))
        known, paths = self._folders, self._task_folders()
        for path in paths:
            watch(path)
        self._folders = {path: _refreshed(path, known.get(path, _Folder())) for path in paths}
        if self._folders != known:
            found = (record for folder in self._folders.values() for _, record in folder.records.values())
            self._listed = sorted((r for r in found if r.background), key=lambda r: r.task.start_time)
        return self._listed

    def running(self) -> list[TaskRecord]:
        """As of the last look, with those in the foreground. It reads nothing."""
        return [folder.records[each][1] for folder in self._folders.values() for each in folder.running]

    def find(self, prefix: str) -> TaskRecord:
        """The one background task whose id begins with `prefix`. What was typed never becomes a path."""
        prefix = prefix.strip()
        paths = [self._paths[prefix]] if prefix in self._paths else self._beginning_with(prefix)
        records = (record for path in paths if (record := read_record(Path(path))) and record.background)
        found = list(itertools.islice(records, _IDS_NAMED)) if prefix else []
        if not found:
            raise TaskError(f"Task {prefix[:80]!r} was not found in this folder.", "See codewave tasks list.")
        if len(found) > 1:
            ids = ", ".join(sorted(record.task.id for record in found))
            raise TaskError(f"Several tasks begin with {prefix!r}, such as {ids}.", "Give more of the id.")
        self._paths[found[0].task.id] = f"{found[0].stem}.json"
        return found[0]

    def _task_folders(self) -> list[str]:
        return [os.path.join(self._sessions, name, "tasks") for name in _names(self._sessions)]

    def _beginning_with(self, prefix: str) -> Iterator[str]:
        for folder in self._task_folders():
            yield from (
                os.path.join(folder, f"{each}.json") for each in _ids(folder) if each.startswith(prefix)
            )


def _refreshed(path: str, known: _Folder) -> _Folder:
    """A record is saved by renaming, which changes its folder's stamp. Being lost changes nothing."""
    fresh = _Folder(_stamp(path))
    untouched = fresh.stamp is not None and fresh.stamp == known.stamp
    if untouched and all(is_held(os.path.join(path, task_id)) for task_id in known.running):
        return known
    for task_id in _ids(path):
        file = os.path.join(path, f"{task_id}.json")
        stamp, (old_stamp, record) = _stamp(file), known.records.get(task_id, (None, None))
        if stamp is None or stamp != old_stamp or record is None or record.task.running:
            record = _without_bulk(read_record(Path(file)))
        if record:
            fresh.records[task_id] = (stamp, record)
            if record.task.running:
                fresh.running.append(task_id)
    return fresh


def _without_bulk(record: TaskRecord | None) -> TaskRecord | None:
    return record and record.model_copy(update={"tails": Tails(), "answer": None, "job": {}})


def _stamp(path: str) -> int | None:
    with contextlib.suppress(OSError):
        if time.time_ns() - (changed := os.stat(path).st_mtime_ns) > _SETTLED_NS:
            return changed
    return None


def _names(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _ids(folder: str) -> list[str]:
    return [name.removesuffix(".json") for name in _names(folder) if name.endswith(".json")]
