"""Starts a host's process. It imports little, so that the host loads while the screen does."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

from codewave.errors import SessionError

# With -P, no file in the project can stand in for a module.
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from codewave.host.main import main; main()"


def start_host() -> socket.socket:
    """The connection to a new host, which waits there to hear what to open, and exits if it closes first."""
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-c", _PROGRAM, str(Path(__file__).parents[2])]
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
    # It may outlive this process, so the wait must not hold up an exit.
    threading.Thread(target=process.wait, name="wait for a host", daemon=True).start()
    return ours
