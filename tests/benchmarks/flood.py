"""3 GB of output."""

import contextlib
import statistics
import subprocess
import threading
import time

from codewave.config import TaskSettings
from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import log_of, staged
from tests.support.model_server import call
from tests.support.terminal import ESC
from tests.support.waiting import alive, number_in

_BYTES = 3_000_000_000
_SOURCES = {
    "in lines": "yes 'compiling module 1234 of the project, with nothing to report'",
    "as one line": "tr '\\0' x < /dev/zero",
}
_PATIENCE = 120


def measure():
    for shape, source in _SOURCES.items():
        with staged() as stage, seated(stage) as desk:
            desk.turn(call("Bash", command="echo warm"))
            for figure in _flood(desk, source):
                yield figure._replace(name=f"{figure.name}, {shape}")


def _flood(desk, source):
    before, command = desk.memory(), f"{source} | head -c {_BYTES}"
    with _peaks(desk) as peak:
        plain, ours = medians(lambda run: run(desk, command), (_into_a_file, _through_the_app), 2)
    basis = f"{_BYTES / ours / 1e6:.0f} against {_BYTES / plain / 1e6:.0f} MB/s"
    yield Figure("Speed against `cat > file`", plain / ours, "x", 0.5, "at least", basis)
    yield Figure("Memory growth", (peak["memory"] - before) / 1e6, "MB", 20)
    yield Figure("Largest log", peak["disk"] / 1e6, "MB", TaskSettings().log_limit_mb)

    idle, flooded, stops = [], [], []
    for _ in range(3):
        desk.settle()
        idle += [desk.echo() for _ in range(10)]
        pid = _start_endless(desk, source)
        flooded += [desk.echo() for _ in range(10)]
        began = time.perf_counter()
        desk.terminal.send(ESC)
        desk.terminal.until(lambda pid=pid: not alive(pid), "the flood's end")
        stops.append(time.perf_counter() - began)
    yield ratio("Key echo", statistics.median(idle), statistics.median(flooded), 2)
    yield Figure("Esc until the command is gone", statistics.median(stops) * 1000, "ms", 1000)


def _into_a_file(desk, command):
    began = time.perf_counter()
    subprocess.run(["bash", "-c", f"{command} | cat > copy"], cwd=desk.stage.project, check=True)
    seconds = time.perf_counter() - began
    (desk.stage.project / "copy").unlink()
    return seconds


def _through_the_app(desk, command):
    desk.turn(call("Bash", command=command), patience=_PATIENCE)
    result = [entry for entry in log_of(desk.stage.sessions()[0]) if entry["kind"] == "result"][-1]
    assert result["status"] == "ok", result
    return desk.arrivals[1] - desk.arrivals[0]


def _start_endless(desk, source):
    path = desk.stage.project / desk.marker()
    desk.hold(call("Bash", command=f"echo $$ > {path.name}; exec {source}"))()
    return desk.terminal.until(lambda: number_in(path), "the flood's start")


@contextlib.contextmanager
def _peaks(desk):
    peak, done = {"memory": 0, "disk": 0}, threading.Event()

    def watch():
        while not done.wait(0.05):
            sizes = [log.stat().st_size for log in desk.stage.sessions_folder.glob("*/tasks/*.log")]
            peak.update(memory=max(peak["memory"], desk.memory()), disk=max([peak["disk"], *sizes]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
