"""The person's side of the soak: keys, in a seeded order and with seeded pauses."""

import functools
import random
import signal
import time

from tests.benchmarks.stage import PAGE_UP, WHOLE_ESC
from tests.soak.model import KINDS
from tests.support.terminal import DOWN, ENTER, UP, ctrl

# Esc returns queued prompts to the box. The letter keeps Ctrl-C from cancelling, and from quitting.
_EMPTY_THE_BOX = "x" + ctrl("c")
_PAUSES = (0, 0, 0.01, 0.05, 0.1, 0.2, 0.4)


class Person:
    """Each move is a generator of keys, and a pause follows whatever it yields."""

    def __init__(self, stage, model, seed):
        self.chance = random.Random(seed)
        self.prompts = 0
        self._stage, self._model = stage, model

    def play(self, *terminals, seconds=float("inf"), switches=True):
        """Makes every move once, in a random order and at a random terminal, unless the time is up before."""
        deadline = time.monotonic() + seconds
        moves = [functools.partial(self._ask, kind) for kind in KINDS]
        moves += [self._cancel, self._background] * 3
        moves += [self._resize, self._look_at_tasks, self._own_command, self._scroll]
        moves += [self._switch] * switches
        self.chance.shuffle(moves)
        for move in moves:
            for keys in move(terminal := self.chance.choice(terminals)):
                terminal.send(keys)
                time.sleep(max(0, min(self.chance.choice(_PAUSES), deadline - time.monotonic())))
                if time.monotonic() >= deadline:
                    return

    def greet(self, terminal):
        """Cancels the turn, and returns once a new prompt has reached the model."""
        terminal.send(WHOLE_ESC + self._prompt("greet") + ENTER)
        try:
            terminal.until(
                lambda: self._model.asked[self.prompts] or terminal.process.poll() is not None,
                "a prompt reaching the model",
            )
        except AssertionError as error:
            raise AssertionError(f"{error}\n{_abort(terminal)}") from None
        code = terminal.process.poll()
        assert code is None, f"the app ended by itself, with {code}\n{terminal.received[-4000:]}"

    def submit(self, terminal, kind):
        """Gives the prompt's number."""
        terminal.send(self._prompt(kind) + ENTER)
        return self.prompts

    def command(self, terminal, line):
        terminal.send(f"{_EMPTY_THE_BOX}{line}{ENTER}")

    def _prompt(self, kind):
        self.prompts += 1
        return f"{_EMPTY_THE_BOX}please {kind} {self.prompts}"

    def _ask(self, kind, _terminal):
        yield self._prompt(kind) + self.chance.choice((ENTER, ENTER, ENTER, ctrl("s")))
        yield ""

    def _cancel(self, _terminal):
        yield WHOLE_ESC

    def _background(self, _terminal):
        yield ctrl("b")

    def _resize(self, terminal):
        for _ in range(2):
            terminal.resize(self.chance.randint(20, 200), self.chance.randint(6, 60))
            yield ""

    def _look_at_tasks(self, _terminal):
        yield f"{_EMPTY_THE_BOX}/tasks{ENTER}"
        yield from self.chance.choices((DOWN, UP, ENTER, "s"), k=3)
        yield _EMPTY_THE_BOX

    def _own_command(self, _terminal):
        yield f"{_EMPTY_THE_BOX}!seq 5000; sleep {self.chance.choice((0, 0.5))}{ENTER}"

    def _scroll(self, _terminal):
        yield PAGE_UP * 3
        yield ctrl("l")

    def _switch(self, _terminal):
        earlier = self.chance.choice([None, None, *self._stage.sessions()[:2]])
        yield f"{_EMPTY_THE_BOX}{f'/resume {earlier.name}' if earlier else '/clear'}{ENTER}"
        yield ENTER  # While a turn runs, /clear asks whether to cancel it.


def _abort(terminal):
    """Ends an app that hangs, and gives the stacks that Python's fault handler prints."""
    terminal.forget()
    terminal.signal(signal.SIGABRT)
    terminal.exit_code()
    terminal.time_of("in <module>")
    return terminal.received.decode(errors="replace")
