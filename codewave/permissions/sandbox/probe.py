"""Proves that the sandbox holds, against files and sockets that are made for the purpose."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from codewave.base.confinement import Confinement
from codewave.permissions.sandbox.layout import Layout

_SECONDS = 20
_SCRIPT = """
import _socket, sys

def attempt(name, action):
    try:
        action()
        print(name)
    except OSError:
        pass

attempt("work", lambda: (open("open/new", "w"), open("plain")))
attempt("a write", lambda: open("plain", "w"))
attempt("a read", lambda: open("open/secret"))
attempt("a connection", lambda: _socket.socket().connect(("127.0.0.1", int(sys.argv[1]))))
attempt("a Unix socket", lambda: _socket.socket(_socket.AF_UNIX).connect("s"))
"""


def fault(confine: Callable[[Layout, str], Confinement]) -> str:
    """What went wrong, or nothing. `confine` takes a layout and the sandbox's own folder."""
    with (
        tempfile.TemporaryDirectory(prefix="codewave-", dir="/tmp") as name,  # A socket's path must be short.
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.socket(socket.AF_UNIX) as local,
    ):
        top = Path(name).resolve()
        for folder in ("open", "tmp"):
            (top / folder).mkdir()
        for file in ("plain", "open/secret"):
            (top / file).write_text("text")
        local.bind(str(top / "s"))
        local.listen()
        python = os.path.realpath(sys.executable)
        layout = Layout({f"{top}/open"}, {python}, hidden={f"{top}/open/secret"})
        argv = [python, "-I", "-S", "-c", _SCRIPT, str(port.getsockname()[1])]
        with confine(layout, str(top)).launch(argv, {}) as launch:
            try:
                done = subprocess.run(
                    launch.argv,
                    env=launch.environment,
                    pass_fds=launch.descriptors,
                    cwd=top,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return f"a trial did not end within {_SECONDS} seconds"
    passed = done.stdout.splitlines()
    if done.returncode or "work" not in passed:
        return (done.stderr.strip().splitlines() or ["a trial command could not work in it"])[-1].rstrip(".")
    passed.remove("work")
    return f"it did not block {', '.join(passed)}" if passed else ""
