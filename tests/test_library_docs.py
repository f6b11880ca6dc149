"""The examples in docs/reference/library.md, run as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.model_server import call, say

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "library.md"
FIRST, CANCEL, EVENTS = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def run(example, project):
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-c", example], cwd=project, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return done.stdout


def test_the_first_example_waits_for_the_build(model, project):
    (project / "Makefile").write_text("all:\n\ttouch built\n")
    model.script(call("Bash", command="make all", run_in_background=True), say("Started."), say("Built."))
    assert run(FIRST, project) == "completed\nBuilt.\n" and (project / "built").exists()


def test_the_example_of_a_cancel(model, project):
    assert run(CANCEL, project) == "terminating cancelled\ncompleted\n"
    assert [request.fresh for request in model.requests] == ["Only fix the typo."]


def test_the_example_of_events_and_approvals(model, project):
    model.script(call("Bash", command="rm -r build"), say(["I may ", "not."]))
    assert run(EVENTS, project) == "I may not." and "Use make." in model.requests[-1].results[0]
