"""100 subagents ending together."""

import threading
import time

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import NO_COMPACTION, staged
from tests.support.model_server import calls, say

_FEW, _MANY = 25, 100
_ERRAND = "Report when told."


def measure():
    notices = {}
    with staged(f"{NO_COMPACTION}\nmax_subagents = {_MANY}") as stage, seated(stage) as desk:
        few, many = medians(lambda count: _end_together(desk, count, notices), (_FEW, _MANY), 3)
    worst = max(notices[_MANY], key=lambda count: abs(count - _MANY))
    yield Figure("Notices", worst, "", _MANY, "exactly")
    yield ratio(f"Time for each, against {_FEW} together", few / _FEW, many / _MANY, 1.5)


def _end_together(desk, count, notices):
    """From their last replies until the main model has been told of all."""
    gate, waiting = threading.Event(), []

    def policy(request):
        if request.fresh != _ERRAND:
            return desk.answer(request)
        waiting.append(request)
        return say("Reported.").held(gate)

    desk.stage.model.policy = policy
    desk.terminal.submit("/clear")
    errand = {"description": "Report", "prompt": _ERRAND, "run_in_background": True}
    desk.turn(calls(*[("Agent", errand)] * count))
    desk.terminal.until(lambda: len(waiting) == count, "a request from each subagent")
    desk.settle()
    began = time.perf_counter()
    gate.set()
    desk.terminal.until(lambda: desk.last_request.said("user").count("<task-id>") >= count, "all notices")
    seconds = desk.arrivals[-1] - began
    desk.settle()
    desk.turn()
    notices.setdefault(count, []).append(desk.notices().total())
    return seconds
