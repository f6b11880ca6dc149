"""10,000 old task records and 1,000 sessions."""

import os

from codewave.records import BackgroundTask, now_ms
from codewave.tasks.store import MAIN, TaskRecord, save_unheld
from tests.benchmarks.desk import Desk, launch_time
from tests.benchmarks.figures import medians, ratio
from tests.benchmarks.history import write_session
from tests.benchmarks.stage import READY, staged

# Too young to be pruned, so that every launch finds them all.
_AGE_SECONDS = 7 * 86_400


def measure():
    with staged() as empty, staged() as full:
        for _ in range(1000):
            _write_tasks(write_session(full, 4), 10)
        stages = (empty, full)
        yield ratio("Launch to first paint", *medians(lambda s: launch_time(s, READY), stages, 7), 1.2)
        yield ratio("Launch to first request", *medians(_first_request, stages, 7), 1.2)


def _write_tasks(session, count):
    ended = now_ms() - _AGE_SECONDS * 1000
    for number in range(count):
        log = session.path.parent / "tasks" / f"b{session.id[:6]}{number}.log"
        task = BackgroundTask(
            id=log.stem,
            type="shell",
            status="completed",
            command="make test",
            start_time=ended - 1000,
            end_time=ended,
            exit_code=0,
            output_path=str(log),
            session_id=session.id,
        )
        save_unheld(TaskRecord(task=task, owner=MAIN, background=True, log_limit=100_000_000))
        log.write_text("All tests pass.\n")
        for path in (log, log.with_suffix(".json")):
            os.utime(path, (ended / 1000,) * 2)


def _first_request(stage):
    with stage.launch() as terminal:
        desk = Desk(stage, terminal)
        desk.turn()
    stage.end_hosts()
    return desk.arrivals[0] - terminal.began
