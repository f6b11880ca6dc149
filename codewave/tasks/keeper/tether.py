"""Runs a program for as long as the app holds the other end of a socket, then ends all that it started.

The arguments are the socket's descriptor and the command. The program inherits the standard streams.
"""

import contextlib
import os
import select
import signal
import sys
import time

from codewave.tasks.keeper import tree

STARTED = b"\0"

_SECONDS_UNTIL_SIGKILL = 1.0
_SECONDS_UNTIL_GIVING_UP = 3.0


def main(arguments: list[str]) -> None:
    app, command, marker = int(arguments[0]), arguments[1:], os.urandom(8).hex()
    os.set_inheritable(app, False)
    tree.adopt_orphans()
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    environment = {**os.environ, tree.MARKER: marker}
    try:
        program = os.posix_spawnp(
            command[0], command, environment, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
        )
    except (OSError, ValueError) as error:
        os.write(app, os.fsencode(getattr(error, "strerror", str(error))))
        sys.exit(127)
    with contextlib.suppress(OSError):
        os.write(app, STARTED)
    # Held here too, the pipes would stay open after the program has closed them.
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    while (status := tree.reap()[0].get(program)) is None:
        if app in select.select([app, signals], [], [])[0] or signal.SIGTERM in os.read(signals, 256):
            break
    statuses = _end_all(marker)
    status = statuses.get(program) if status is None else status  # It may have been ending by itself.
    code = -signal.SIGTERM if status is None else os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else 128 - code)  # The app waits, and taking Python apart is slow.


def _end_all(marker: str) -> dict[int, int]:
    """Gives the wait status of each process that it reaped."""
    began, statuses = time.monotonic(), dict[int, int]()
    tree.send((signal.SIGTERM, signal.SIGCONT), marker)
    while True:
        reaped, has_children = tree.reap()
        statuses |= reaped
        is_over = not (has_children or (not tree.HAS_SUBREAPER and tree.marked(marker)))
        if is_over or (waited := time.monotonic() - began) > _SECONDS_UNTIL_GIVING_UP:
            return statuses
        if waited > _SECONDS_UNTIL_SIGKILL:
            tree.send((signal.SIGKILL,), marker)
        time.sleep(0.01)
