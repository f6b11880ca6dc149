"""Tab in real shells, set up as the manual says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.pages import examples
from tests.support.terminal import PROGRAM, TAB, Terminal, ctrl

SHELLS = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config", "--private"]}
COMPLETED = {
    "ses": "sessions",
    "--permission-mode acc": "--permission-mode accept-edits",
    "tasks list --js": "tasks list --json",
    "acp --set": "acp --setup",
    "--add-dir nei": "--add-dir neighbour",
    "nei": "neighbour",
}


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_flags_choices_and_folders(project, name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    (project / "neighbour").mkdir()
    lines = "\n".join(examples("docs/guides/setup.md", "sh")).splitlines()
    (set_up,) = (line.partition("#")[0] for line in lines if f"completion {name}" in line)
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    with Terminal(*SHELLS[name], program=name, cwd=project, env={"PATH": path}) as shell:
        if name == "zsh":
            shell.send_at_once("autoload -Uz compinit; compinit -uD\n")
        shell.send_at_once(f"{set_up}; printf 'is%s\\n' ready\n")
        shell.sees("isready")
        for typed, whole in COMPLETED.items():
            shell.send_at_once(f"{ctrl('u')}codewave {typed}{TAB}")
            shell.sees(f"codewave {whole}")


def test_a_launch_does_not_load_it():
    code = "import sys, codewave.cli.main; sys.exit('shtab' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
