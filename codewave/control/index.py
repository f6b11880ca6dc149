"""The task records of all of a project's sessions. Everything here blocks, so call it in a thread."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from codewave.errors import TaskError
from codewave.tasks.store import Tails, TaskRecord, read_record

# Two changes may get the same time stamp, so only a stamp that is this old proves that nothing changed.
_SETTLED_NS = 2_000_000_000
_IDS_NAMED = 5


@dataclass
class _Folder:
    stamp: int | None = None
    # By file name, each with its file's stamp.
    records: dict[str, tuple[int | None, TaskRecord]] = field(default_factory=dict)


class TaskIndex:
    """Remembers what it has read, so that another look costs little more than what has changed."""

    def __init__(self, sessions: Path) -> None:
        self._sessions = sessions
        self._folders: dict[str, _Folder] = {}
        self._paths: dict[str, str] = {}

    def records(self) -> list[TaskRecord]:
        """Those of background tasks, oldest first, without their tails."""
        self._folders = {path: self._refreshed(path) for path in self._task_folders()}
        found = (record for folder in self._folders.values() for _, record in folder.records.values())
        return sorted((r for r in found if r.background), key=lambda record: record.task.start_time)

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
                os.path.join(folder, name)
                for name in _record_names(folder)
                if name.removesuffix(".json").startswith(prefix)
            )

    def _refreshed(self, path: str) -> _Folder:
        """A record is saved by renaming, which changes its folder's stamp. Being lost changes nothing."""
        known, stamp = self._folders.get(path, _Folder()), _stamp(path)
        if stamp is not None and stamp == known.stamp:
            fresh, names = known, [name for name, (_, r) in known.records.items() if r.task.running]
        else:
            fresh, names = _Folder(stamp), _record_names(path)
        for name in names:
            file = os.path.join(path, name)
            stamp, (old_stamp, record) = _stamp(file), known.records.pop(name, (None, None))
            if stamp is None or stamp != old_stamp or record is None or record.task.running:
                record = _without_bulk(read_record(Path(file)))
            if record:
                fresh.records[name] = (stamp, record)
        return fresh


_NO_TAILS = Tails()


def _without_bulk(record: TaskRecord | None) -> TaskRecord | None:
    return record and record.model_copy(update={"tails": _NO_TAILS, "answer": None, "job": {}})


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


def _record_names(folder: str) -> list[str]:
    return [name for name in _names(folder) if name.endswith(".json")]
