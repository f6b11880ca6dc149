"""An idle host, after a turn with a command."""

import time

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure
from tests.benchmarks.stage import share_of_memory, staged
from tests.support.model_server import call

_SECONDS = 10


def measure():
    with staged() as stage, seated(stage) as desk:
        desk.turn(call("Bash", command="true"))
        desk.settle()
        (host,), app = stage.hosts(), desk.terminal.app
        before = sum(host.cpu_times()[:2])
        time.sleep(_SECONDS)
        yield Figure(f"CPU in {_SECONDS} s", (sum(host.cpu_times()[:2]) - before) * 1000, "ms", 0)
        yield Figure("Memory (PSS)", share_of_memory(host) / 1e6, "MB", 45)
        everything = (app, *app.children(recursive=True))
        yield Figure(
            "The same with its screen and keepers", sum(map(share_of_memory, everything)) / 1e6, "MB"
        )
