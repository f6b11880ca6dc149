"""A trivial command through `Bash`."""

import statistics
import subprocess
import time

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure
from tests.benchmarks.stage import log_of, staged
from tests.support.model_server import call

_RUNS = 30


def measure():
    """The tool's time is the one that the session log holds: from the call's start to its result."""
    alone = []
    with staged() as stage, seated(stage) as desk:
        for _ in range(_RUNS):
            desk.turn(call("Bash", command="true"))
            desk.settle()
            began = time.perf_counter()
            subprocess.run(["bash", "-c", "true"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
            alone.append(time.perf_counter() - began)
        results = [entry for entry in log_of(stage.sessions()[0]) if entry["kind"] == "result"]
    assert [result["status"] for result in results] == ["ok"] * _RUNS
    tool, bash = statistics.median(result["seconds"] for result in results), statistics.median(alone)
    basis = f"{tool * 1000:.1f} against {bash * 1000:.1f} ms"
    yield Figure("Time beyond `bash -c`", (tool - bash) * 1000, "ms", 10, basis=basis)
