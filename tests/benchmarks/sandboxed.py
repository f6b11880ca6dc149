"""A trivial command in the sandbox."""

import statistics

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure
from tests.benchmarks.stage import log_of, staged
from tests.support.model_server import call

_RUNS = 30


def measure():
    inside, outside = _seconds("auto"), _seconds("bypass")
    basis = f"{inside * 1000:.1f} against {outside * 1000:.1f} ms"
    yield Figure("Time that the sandbox adds", (inside - outside) * 1000, "ms", 15, basis=basis)


def _seconds(mode):
    """The command may write, so it gets the whole sandbox. It fails unless it runs where it should."""
    command = f": > made; [ $PPID {'=' if mode == 'auto' else '!='} 1 ]"
    with staged() as stage, seated(stage, "--permission-mode", mode) as desk:
        for _ in range(_RUNS):
            desk.turn(call("Bash", command=command))
            desk.settle()
        results = [entry for entry in log_of(stage.sessions()[0]) if entry["kind"] == "result"]
    assert [result["status"] for result in results] == ["ok"] * _RUNS
    return statistics.median(result["seconds"] for result in results)
