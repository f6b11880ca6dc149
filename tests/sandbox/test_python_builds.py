"""Pythons that are built with less than ours, as conda's are."""

import subprocess
import sys

from tests.support.model_server import call, say


def test_the_sandbox_works_without_memfd_create(sandboxed, model, project):
    model.script(call("Bash", command="touch made"), say("Done."))
    code = "import os; vars(os).pop('memfd_create', None); from codewave.cli.main import main; exit(main())"
    command = [sys.executable, "-c", code, "-p", "Make it.", "--permission-mode", "auto"]
    subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, check=True)
    assert (project / "made").exists(), model.requests[-1].results
