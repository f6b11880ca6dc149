"""The early prompt, in a program whose start-up takes as long as the test wishes."""

import signal
import sys

from codewave.tui.pauses import PAUSE
from tests.support.terminal import BACKSPACE, ENTER, UP, Terminal, ctrl

SLOW_START = """
import os, pathlib, time
from codewave.cli.early_prompt import EarlyPrompt
with EarlyPrompt.start() as early:
    while not os.path.exists("go"):
        time.sleep(0.005)
    pathlib.Path("typed").write_bytes(early.finish())
"""


def slow_start(project):
    return Terminal("-c", SLOW_START, program=sys.executable, cwd=project)


def test_keys_echo_before_the_app_is_there_and_are_all_handed_over(project):
    keys = f"first{ENTER}中{UP}x{BACKSPACE}{ctrl('j')}thirx{BACKSPACE}d"
    with slow_start(project) as terminal:
        terminal.sees("›")
        terminal.send(keys)
        terminal.sees("› third")
        (project / "go").touch()
        assert terminal.exit_code() == 0
    typed = (project / "typed").read_bytes()
    assert typed.replace(PAUSE, b"") == keys.encode() and typed.startswith(b"first\r" + PAUSE)


def test_a_signal_during_start_up_restores_the_terminal(project):
    with slow_start(project) as terminal:
        terminal.sees("›")
        terminal.signal(signal.SIGTERM)
        assert terminal.exit_code() == 128 + signal.SIGTERM
        terminal.until(lambda: terminal.restored)


def test_a_signal_just_after_the_first_draw_restores_the_terminal(project):
    hasty = "EarlyPrompt._start_reading = lambda _: os.kill(os.getpid(), 15)\nwith"
    with Terminal("-c", SLOW_START.replace("with", hasty), program=sys.executable, cwd=project) as terminal:
        assert terminal.exit_code() == 128 + signal.SIGTERM
        terminal.until(lambda: "›".encode() in terminal.raw and terminal.restored)
