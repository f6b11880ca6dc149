"""A live conversation of 5,000 messages."""

import statistics

from tests.benchmarks.desk import Desk, launch_time, seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.history import write_session
from tests.benchmarks.stage import NO_COMPACTION, READY, staged
from tests.support.model_server import call

_RUNS = 7


def measure():
    with staged(NO_COMPACTION) as stage:
        long, short = (write_session(stage, size).id for size in (5000, 50))
        with seated(stage, "--resume", long) as desk:
            last_word = _keep_live(desk)
            desk.terminal.submit(f"/resume {short}")
            other_word = _keep_live(desk)
            launches = ((READY,), (last_word, "--resume", long))
            times = medians(lambda launch: launch_time(stage, *launch), launches, _RUNS)
            yield ratio("Attach to first paint, against a fresh launch", *times, 1.5)

            returns = []
            for _ in range(_RUNS):
                returns.append(_switch(desk, long, last_word))
                _switch(desk, short, other_word)
            yield Figure("Switch back to it", statistics.median(returns) * 1000, "ms", 100)
            joins = [_switch_on_a_new_screen(stage, long, last_word) for _ in range(_RUNS)]
            yield Figure("Switch to it for the first time", statistics.median(joins) * 1000, "ms", 100)


def _keep_live(desk):
    """Starts a service, without which a host that is left would exit. Gives the chat's last word."""
    return desk.turn(call("Bash", command="sleep 86400", service=True))


def _switch(desk, session, last_word):
    enter = desk.terminal.prepare(f"/resume {session}")
    desk.settle()
    return desk.terminal.seconds(enter, last_word)


def _switch_on_a_new_screen(stage, session, last_word):
    with stage.launch() as terminal:
        terminal.time_of(READY)
        (desk := Desk(stage, terminal)).settle()
        return _switch(desk, session, last_word)
