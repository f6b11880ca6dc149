"""Copying, in terminals that ignore OSC 52. The clipboard programs are scripts that note what they get."""

import base64
import os

import pytest

from tests.support.model_server import say
from tests.support.terminal import Terminal


@pytest.mark.parametrize(
    ("env", "taker"),
    [
        ({"DISPLAY": ":99"}, "xsel --clipboard --input"),
        ({"DISPLAY": ":99", "SSH_TTY": "/dev/pts/9", "TMUX": "inside"}, "tmux load-buffer -w -"),
    ],
)
def test_a_copy_goes_to_the_terminal_and_the_first_program_that_takes_it(project, model, home, env, taker):
    scripts = {name: f'echo {name} "$@" "$(cat)" > copied' for name in ("xsel", "tmux")}
    for name, script in (scripts | dict.fromkeys(("xclip", "pbcopy"), "exit 1")).items():
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o755)
    model.script(say("Tea: 茶"))
    copied = project / "copied"
    with Terminal(cwd=project, env={"PATH": f"{home}:{os.environ['PATH']}", **env}) as terminal:
        terminal.submit("hi")
        terminal.sees("Tea:", "context")
        terminal.submit("/copy")
        terminal.until(lambda: copied.exists() and copied.read_text() == f"{taker} Tea: 茶\n")
        terminal.until(lambda: b"\x1b]52;c;" + base64.b64encode("Tea: 茶".encode()) in terminal.raw)
