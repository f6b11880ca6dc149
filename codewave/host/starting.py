"""Starts a host's process."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from codewave.errors import SessionError

# With -P, no file in the project can stand in for a module.
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from codewave.host.main import main; main()"
_PACKAGE_FOLDER = str(Path(__file__).parents[2])


def start_host() -> socket.socket:
    """The connection to a new host, which waits there to hear what to open, and exits if it closes first."""
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-c", _PROGRAM, _PACKAGE_FOLDER]
    with theirs:
        try:
            # In a session of its own, it gets none of the terminal's signals.
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            ours.close()
            raise SessionError(
                f"Cannot start {sys.executable}: {error.strerror}.", "Start CodeWave again."
            ) from None
    _reap(process.wait)
    return ours


def fork_host() -> socket.socket:
    """Like `start_host`, but it shares what is loaded, in time and memory. No other thread may be running."""
    if sys.platform != "linux":  # The system's own libraries do not survive a fork on macOS.
        return start_host()
    ours, theirs = socket.socketpair()
    gc.freeze()  # A collection would write to every shared page.
    with theirs:
        try:
            pid = os.fork()
        except OSError as error:
            ours.close()
            raise SessionError(
                f"Cannot start a process: {error.strerror}.", "Start CodeWave again."
            ) from None
        if pid == 0:
            ours.close()
            _become_host(theirs.detach())
    _reap(lambda: os.waitpid(pid, 0))
    return ours


def _become_host(connection: int) -> NoReturn:
    """Sheds all that a new program would not have inherited."""
    try:
        os.setsid()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for standard, descriptor in enumerate((connection, nowhere, nowhere)):
            os.dup2(descriptor, standard)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        sys.path[:] = [*sys.path[not sys.flags.safe_path :], _PACKAGE_FOLDER]
        from codewave.host.main import main

        main(has_time_to_spare=True)
        os._exit(0)
    except Exception:  # noqa: BLE001 - as the interpreter would
        traceback.print_exc()
    finally:
        os._exit(1)  # The callers' clean-up is the screen's.


def _reap(wait: Callable[[], object]) -> None:
    """A host may outlive this process, so the wait must not hold up an exit."""
    threading.Thread(target=wait, name="wait for a host", daemon=True).start()
