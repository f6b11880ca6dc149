"""5,000 messages against 50."""

import contextlib
import secrets
import time

from codewave.agent.catalog import LOG_NAME
from codewave.agent.session import Session
from codewave.records import Reply, Usage, UserMessage
from tests.benchmarks.chat import SECTION
from tests.benchmarks.desk import Desk, launch_time, seated
from tests.benchmarks.figures import Figure, medians, ratio
from tests.benchmarks.stage import NO_COMPACTION, PAGE_UP, SIZE, staged
from tests.support.terminal import ctrl

_IN_EVERY_FRAME = "Part "
_FRAME_GAP_SECONDS = 0.1


def write_session(stage, messages):
    session_id = secrets.token_hex(6)
    session = Session(session_id, stage.sessions_folder / session_id / LOG_NAME)
    for n in range(messages // 2):
        session.append(UserMessage(text=f"Explain part {n} of the supervisor, with an example."))
        usage = Usage(input_tokens=n * 100, output_tokens=100)
        session.append(Reply(text=SECTION.format(n), model="openai:scripted", usage=usage))
    session.close()
    return session


def measure():
    with contextlib.ExitStack() as stack:
        stages = [stack.enter_context(staged(NO_COMPACTION)) for _ in range(2)]
        write_session(stages[0], 50)
        log_size = write_session(stages[1], 5000).path.stat().st_size
        resume = medians(lambda stage: launch_time(stage, _IN_EVERY_FRAME, "--continue"), stages, 5)
        yield ratio("Resume to first paint", *resume, 3)
        desks = [stack.enter_context(seated(stage, "--continue")) for stage in stages]
        yield ratio("Key echo", *medians(Desk.echo, desks, 30), 1.5)
        yield ratio("Resize", *medians(_resize, desks, 10), 1.5)
        yield ratio("Scroll", *medians(_scroll, desks, 8), 1.5)
        for desk in desks:
            desk.terminal.send(ctrl("l"))
        yield ratio("Append a prompt", *medians(_append_prompt, desks, 9), 1.5)
        yield ratio("Append a reply", *medians(_append_reply, desks, 9), 1.5)
        grown = desks[1].memory() - desks[0].memory()
        basis = f"{grown / 1e6:.1f} MB for a log of {log_size / 1e6:.1f} MB"
        yield Figure("Memory growth, after all that", grown / log_size, "x", 4, basis=basis)


def _frame_after(desk, act):
    time.sleep(_FRAME_GAP_SECONDS)
    seconds = desk.terminal.seconds(act, _IN_EVERY_FRAME)
    desk.settle()
    return seconds


def _resize(desk):
    columns = desk.terminal.columns - 1
    return _frame_after(desk, lambda: desk.terminal.resize(columns, SIZE[1]))


def _scroll(desk):
    return _frame_after(desk, lambda: desk.terminal.send(PAGE_UP))


def _append_prompt(desk):
    marker, terminal = desk.marker(), desk.terminal
    enter = terminal.prepare(marker)
    desk.settle()
    seconds = terminal.seconds(enter, marker)
    terminal.time_of("Noted.")
    desk.settle()
    return seconds


def _append_reply(desk):
    return desk.draw_reply(SECTION.format(desk.marker()))
