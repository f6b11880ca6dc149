"""The running app and its hosts, with what a benchmark does to it. Each measure gives seconds."""

import collections
import contextlib
import itertools
import random
import threading
import time

import psutil

from tests.benchmarks.stage import READY
from tests.support.agents import notices_in
from tests.support.model_server import say
from tests.support.terminal import BACKSPACE
from tests.support.waiting import PATIENCE, alive, wait_until

_QUIET_SECONDS = 0.15


class Desk:
    def __init__(self, stage, terminal):
        self.stage, self.terminal = stage, terminal
        self.last_request = None
        self.arrivals = []
        self.replies = collections.deque()
        self._numbers = itertools.count(1)
        # Nothing else draws these, and a late frame with the last one cannot pass for the next.
        self._letters = itertools.cycle("бгджзилпфцчшщ")
        self._chance = random.Random(0)
        stage.model.policy = self.answer

    def answer(self, request):
        self.arrivals.append(time.perf_counter())
        self.stage.model.requests.clear()
        self.last_request = request
        return self.replies.popleft() if self.replies else say("Noted.")

    def marker(self):
        return f"mark{next(self._numbers)}x"

    def settle(self):
        """Returns once the app and its hosts have stopped using the processor."""

        def is_quiet():
            before = self._of_each(lambda process: process.cpu_times()[:2])
            time.sleep(_QUIET_SECONDS)
            return self._of_each(lambda process: process.cpu_times()[:2]) == before

        self.terminal.until(is_quiet, "the app coming to rest")

    def turn(self, *replies, patience=PATIENCE):
        """Runs a turn with these replies, and gives its last word. `arrivals` has its requests' times."""
        marker = self.marker()
        self.arrivals.clear()
        self.replies.extend([*replies, say(marker)])
        self.terminal.seconds(lambda: self.terminal.submit("go"), marker, patience)
        return marker

    def hold(self, reply):
        """Has the model asked for this reply, and gives the function that lets it go."""
        gate = threading.Event()
        self.replies.append(reply.held(gate))
        self.terminal.submit("go")
        self.terminal.until(lambda: not self.replies, "the request")
        self.settle()
        return gate.set

    def draw_reply(self, *chunks):
        """From the model's first byte until its last is drawn."""
        marker = self.marker()
        seconds = self.terminal.seconds(self.hold(say([*chunks, f"\n\n{marker}"])), marker)
        self.settle()
        return seconds

    def echo(self):
        letter = next(self._letters)
        # An uneven pause keeps keys from falling into step with frames.
        time.sleep(self._chance.uniform(0.04, 0.08))
        seconds = self.terminal.seconds(lambda: self.terminal.send(letter), letter)
        self.terminal.send(BACKSPACE)
        return seconds

    def notices(self):
        """How often the last request tells of each task."""
        return collections.Counter(n["task-id"] for n in notices_in(self.last_request.said("user")))

    def memory(self):
        return sum(self._of_each(lambda process: process.memory_info().rss))

    def _of_each(self, read):
        values = []
        for process in (self.terminal.app, *self.stage.hosts()):
            with contextlib.suppress(psutil.NoSuchProcess):
                values.append(read(process))
        return values


@contextlib.contextmanager
def seated(stage, *arguments, through=()):
    """The app after one turn, so with all loaded that a request needs."""
    with stage.launch(*arguments, through=through) as terminal:
        desk = Desk(stage, terminal)
        terminal.time_of(READY)
        desk.turn()
        desk.settle()
        yield desk


def launch_time(stage, text, *arguments):
    """The next launch finds no host but those that this one found."""
    before = set(stage.live())
    with stage.launch(*arguments) as terminal:
        seconds = terminal.time_of(text) - terminal.began
        started = terminal.app.children()
    wait_until(
        lambda: set(stage.live()) <= before and not any(alive(p.pid) for p in started), "its host's exit"
    )
    return seconds
