"""20 conversations streaming against one."""

import contextlib
import statistics
import threading
import time

from tests.benchmarks.chat import SECTION
from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import NO_COMPACTION, staged
from tests.support.model_server import Scripted

_COUNTS = (1, 20)
_CHUNKS_A_SECOND = 50
_WORDS = [word + " " for n in range(400) for word in SECTION.format(n).split(" ")]


class _Paced(tuple):
    """Chunks that come at a model's pace, and only while `flowing` is set."""

    def __iter__(self):
        for chunk in super().__iter__():
            self.flowing.wait()
            time.sleep(1 / _CHUNKS_A_SECOND)
            yield chunk


def measure():
    with contextlib.ExitStack() as stack:
        subjects = []
        for count in _COUNTS:
            desk = stack.enter_context(seated(stack.enter_context(staged(NO_COMPACTION))))
            chunks = _Paced(_WORDS)
            chunks.flowing = threading.Event()
            stack.callback(chunks.flowing.set)
            _start(desk, count, Scripted(chunks=chunks))
            subjects.append((desk, chunks.flowing))
        yield ratio("Key echo", *medians(_echo_while_flowing, subjects, 5), 2)
        working = sum(line.status == "working" for line in desk.stage.live().values())
        yield Figure("Conversations still streaming", working, "", _COUNTS[1], "exactly")


def _start(desk, count, reply):
    for number in range(count):
        if number:
            desk.terminal.submit("/new")
        desk.replies.append(reply)
        desk.terminal.submit("go")
        desk.terminal.until(lambda: not desk.replies, "the request")


def _echo_while_flowing(subject):
    """The other app's streams stand still meanwhile, so that their load is not on this one."""
    desk, flowing = subject
    desk.terminal.seconds(flowing.set, "task")
    seconds = statistics.median(desk.echo() for _ in range(15))
    flowing.clear()
    return seconds
