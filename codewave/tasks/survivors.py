"""Reaches a command's processes when its keeper cannot."""

import contextlib
import os
import signal
import time
from typing import TYPE_CHECKING

from codewave.records import Stopper, now_ms
from codewave.tasks.keeper import tree
from codewave.tasks.store import TaskRecord, save_unheld

if TYPE_CHECKING:
    import psutil

_SECONDS_UNTIL_GIVING_UP = 3.0


def wake(pid: int | None) -> None:
    """For a process that is known to be ours. A suspended one would hear no order."""
    if pid:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGCONT)


def kill_with_children(pid: int) -> None:
    """For a process that is known to be ours. It blocks."""
    import psutil

    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children()]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def stop_lost(record: TaskRecord, by: Stopper) -> TaskRecord:
    """Ends what a lost command left running, and stores that. It blocks."""
    if record.task.is_lost_command and end_processes(record):
        save_unheld(record := as_stopped(record, by))
    return record


def as_stopped(record: TaskRecord, by: Stopper) -> TaskRecord:
    return record.with_task(status="killed", stopped_by=by, reason=None, end_time=now_ms(), waiting_for=None)


def end_processes(record: TaskRecord, grace: float = 1.0, keeper: int | None = None) -> bool:
    """Whether there were any. `keeper` is one that lives but hangs, and goes with them. It blocks."""
    import psutil

    began, found = time.monotonic(), _family(record, [], keeper)
    any_found = bool(found)
    signals = [signal.SIGTERM, signal.SIGCONT] if grace else []
    while found and (waited := time.monotonic() - began) < _SECONDS_UNTIL_GIVING_UP:
        for process in found:
            for number in [signal.SIGKILL] if waited >= grace else signals:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)  # psutil refuses an id that has passed to another process
        signals = []
        time.sleep(0.05)
        found = _family(record, found)
    return any_found


def _family(
    record: TaskRecord, known: "list[psutil.Process]", keeper: int | None = None
) -> "list[psutil.Process]":
    """The very shell that was started, whatever carries the task's marker, and their descendants."""
    import psutil

    family: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in set(psutil.pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            children.setdefault(process.ppid(), []).append(process)
            if (
                pid == keeper
                or process in known
                or (pid == record.shell_pid and record.shell_birth and tree.birth(pid) == record.shell_birth)
                or process.environ().get(tree.MARKER) == (record.marker or record.task.id)
            ):
                family.append(process)
    for process in family:
        family += children.pop(process.pid, ())
    return list(dict.fromkeys(family))
