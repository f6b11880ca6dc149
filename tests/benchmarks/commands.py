"""256 running commands against 8, under `ulimit -n 1024`."""

import contextlib
import os
import statistics
import time

import psutil

from tests.benchmarks.desk import Desk, seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import NO_COMPACTION, share_of_memory, staged, task_records
from tests.support.model_server import call, calls

_COUNTS = (8, 256)
_WITH_FEW_FILES = ("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh")


def measure():
    with contextlib.ExitStack() as stack:
        desks = []
        for count in _COUNTS:
            stage = stack.enter_context(staged(NO_COMPACTION))
            os.mkfifo(stage.project / "gate")
            desks.append(desk := stack.enter_context(seated(stage, through=_WITH_FEW_FILES)))
            desk.turn(calls(*[("Bash", {"command": "cat gate", "run_in_background": True})] * count))
        desk.settle()
        (session,) = desk.stage.sessions()
        running = [record for record in task_records(session) if record["task"]["status"] == "running"]
        yield Figure("Commands running", len(running), "", _COUNTS[1], "exactly")
        memory = statistics.mean(share_of_memory(psutil.Process(record["keeperPid"])) for record in running)
        yield Figure("Memory of a keeper (PSS)", memory / 1e6, "MB", 3)
        yield ratio("Key echo", *medians(Desk.echo, desks, 30), 2)
        yield ratio("Starting one more", *medians(_start_one, desks, 9), 2)

        ids = {record["task"]["id"] for record in running}
        (desk.stage.project / "gate").write_text("")
        desk.terminal.until(lambda: ids <= desk.notices().keys(), "a notice of each command")
        desk.settle()
        desk.turn()
        told = desk.notices()
        yield Figure("Notices that came once", sum(told[i] == 1 for i in ids), "", _COUNTS[1], "exactly")


def _start_one(desk):
    """From the model's call until the command runs."""
    mark = desk.stage.project / desk.marker()
    release = desk.hold(call("Bash", command=f": > {mark.name}", run_in_background=True))
    told, began = len(desk.notices()), time.perf_counter()
    release()
    desk.terminal.until(lambda: _soon_exists(mark), "the command's start")
    seconds = time.perf_counter() - began
    desk.terminal.until(lambda: len(desk.notices()) > told, "its notice")
    desk.settle()
    return seconds


def _soon_exists(path):
    """Looks more often than `until` does."""
    return any(path.exists() or time.sleep(0.0003) for _ in range(1000))
