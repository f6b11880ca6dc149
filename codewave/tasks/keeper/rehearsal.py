"""Lets a spare keeper take its page faults while it waits, rather than in a command's time."""

import json
import os
import shutil
import socket

from codewave.base.redaction import StreamRedactor
from codewave.tasks.keeper import tree
from codewave.tasks.keeper.shell import Shell
from codewave.tasks.keeper.state import changes

_VARIABLES = {f"NAME_{number}": "value" for number in range(80)}


def rehearse() -> None:
    """Goes through a command's steps with `true` as its shell. It leaves no process, descriptor or file."""
    json.loads(json.dumps(_VARIABLES).encode())
    StreamRedactor(["a key of some length"]).feed(b"output")
    socket.socket(socket.AF_UNIX).close()
    shell = Shell(shutil.which("true", path=os.defpath) or "true", "/", {tree.MARKER: ""}, False, None, ())
    shell.begin("")
    if shell.pid:
        tree.birth(shell.pid)
        os.waitpid(shell.pid, 0)
    for descriptor in shell.outputs:
        os.close(descriptor)
    changes(b'edeclare -x NAME_0="value"\n\0d/\0\0', _VARIABLES, False)
