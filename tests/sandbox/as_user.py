"""Becomes a user, and runs one script in a project's sandbox: `USER_ID PYTHON PROJECT SCRIPT`."""

import codecs
import os
import sys
from pathlib import Path

from codewave.config import Folders, Settings
from codewave.permissions.actions import RunCommand
from codewave.permissions.policy import Policy
from tests.support.sandbox import run_confined

user, python, project, script = int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), sys.argv[4]
if user != os.getuid():
    codecs.lookup("utf-8-sig")  # while the standard library can still be read
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
sys.executable = python  # The probe runs it, and ours may lie in root's home.
state = Path(os.environ["HOME"], ".codewave")
settings = Settings(
    permission_mode="auto",
    add_dir=["../added"],
    deny=["Read(notes/private.md)", "Edit(locked.txt)"],
    sandbox={"writable": ["../cache"], "hidden": ["../diary"]},
)
policy = Policy(Folders(project=project, settings=state, state=state), settings)
action = RunCommand("Bash", "make", project)
confinement = policy.confinement(action, policy.judge(action, confinable=True))
print(run_confined(confinement, script, project, os.environ).stdout, end="")
