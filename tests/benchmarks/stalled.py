"""A screen that has stopped reading against one that reads."""

import contextlib
import threading
import time

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import NO_COMPACTION, staged
from tests.support.model_server import Scripted, say

_STEPS = 7
_REPLY = Scripted(chunks=("word " * 99 + "end\n\n",) * 4000, calls=(("Glob", {"pattern": "*"}),))


def measure():
    with contextlib.ExitStack() as stack:
        desks = [stack.enter_context(seated(stack.enter_context(staged(NO_COMPACTION)))) for _ in range(2)]
        gates = {desk: _begin(desk) for desk in desks}
        before = [_memory(desk) for desk in desks]
        desks[1].terminal.app.suspend()
        try:
            yield ratio(
                "The host's time for a reply of 2 MB",
                *medians(lambda d: _step(d, gates[d]), desks, _STEPS),
                1.2,
            )
            reading, stalled = (_memory(desk) - was for desk, was in zip(desks, before, strict=True))
        finally:
            desks[1].terminal.app.resume()
        basis = f"{stalled / 1e6:.1f} against {reading / 1e6:.1f} MB"
        yield Figure(
            f"More growth of the host in {_STEPS} of them", (stalled - reading) / 1e6, "MB", 3, basis=basis
        )
        desk = desks[1]
        yield Figure(
            "Until the woken screen shows the end",
            desk.terminal.seconds(gates[desk].pop().set, "Ended."),
            "s",
        )


def _begin(desk):
    """Starts one long turn, since a stopped screen can send no prompt. Gives the gate of each reply."""
    gates = [threading.Event() for _ in range(_STEPS + 1)]
    desk.replies.extend([*(_REPLY.held(gate) for gate in gates[:-1]), say("Ended.").held(gates[-1])])
    desk.terminal.submit("go")
    desk.terminal.until(lambda: len(desk.replies) == _STEPS, "the request")
    return gates


def _step(desk, gates):
    """From the model's first byte until the next request."""
    desk.terminal.forget()
    asked, began = len(desk.arrivals), time.perf_counter()
    gates.pop(0).set()
    desk.terminal.until(lambda: len(desk.arrivals) > asked, "the next request")
    return desk.arrivals[-1] - began


def _memory(desk):
    (host,) = desk.stage.hosts()
    return host.memory_info().rss
