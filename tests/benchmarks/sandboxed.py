"""A trivial command in the sandbox."""

import contextlib
import statistics

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure
from tests.benchmarks.stage import log_of, staged
from tests.support.model_server import call

_RUNS = 30


def measure():
    """The two take turns, since the machine's speed drifts."""
    with _seat("auto") as confined, _seat("bypass") as free:
        for _ in range(_RUNS):
            # It may write, so it gets the whole sandbox. It fails unless it runs where it should.
            for desk, test in ((confined, "="), (free, "!=")):
                desk.turn(call("Bash", command=f": > made; [ $PPID {test} 1 ]"))
                desk.settle()
        inside, outside = _seconds(confined), _seconds(free)
    basis = f"{inside * 1000:.1f} against {outside * 1000:.1f} ms"
    yield Figure("Time that the sandbox adds", (inside - outside) * 1000, "ms", 15, basis=basis)


@contextlib.contextmanager
def _seat(mode):
    with staged() as stage, seated(stage, "--permission-mode", mode) as desk:
        yield desk


def _seconds(desk):
    results = [entry for entry in log_of(desk.stage.sessions()[0]) if entry["kind"] == "result"]
    assert [result["status"] for result in results] == ["ok"] * _RUNS
    return statistics.median(result["seconds"] for result in results)
