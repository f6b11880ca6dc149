"""Someone starts CodeWave with what they set up for Claude Code."""

import json
import subprocess

import pytest

from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, PROGRAM, Terminal

ASKS = "Use these settings from Claude Code?"


@pytest.fixture(autouse=True)
def allow_rule(home):
    write(home.parent / ".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash(touch:*)"]}}))


def print_mode(project, model):
    model.script(call("Bash", command="touch made"), say("Done."))
    return subprocess.run(
        [PROGRAM, "-p", "Go."], cwd=project, input="", capture_output=True, text=True
    ).stderr


@pytest.mark.parametrize("agrees", [True, False])
def test_the_app_asks_once_and_the_answer_holds_everywhere(project, model, agrees):
    assert "1 allow rule of Claude Code's" in print_mode(project, model)
    assert not (project / "made").exists()
    with Terminal(cwd=project) as terminal:
        terminal.sees(ASKS, "Bash(touch:*)", "Enter confirm")
        terminal.send(DOWN + ENTER if agrees else ESC)
        terminal.sees("scripted")
    with Terminal(cwd=project) as terminal:
        terminal.sees("scripted")
        assert ASKS.encode() not in terminal.raw
    assert "Claude Code" not in print_mode(project, model)
    assert (project / "made").exists() == agrees
