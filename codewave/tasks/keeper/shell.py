"""Starts a command's shell."""

import contextlib
import fcntl
import os
import re
import shutil
import struct
import subprocess
import termios
from collections.abc import Sequence

from codewave.base.confinement import Confinement, Launch
from codewave.tasks.keeper import namespaces, tree
from codewave.tasks.keeper.state import COMMAND_FD, STATE_FD, arguments

_LOCAL_MODES = 3
_ROWS, _COLUMNS = 40, 120
_USUAL_PIPE_BYTES, _WIDE_PIPE_BYTES = 1 << 16, 1 << 19


class Shell:
    """`outputs` maps each descriptor to read to its stream's name; `terminal` takes input.

    It runs nothing until `begin`. `pid` is None if bash could not start.
    If it `is_wrapped`, `pid` is bubblewrap, whose child is the sandbox's init, whose child is bash.
    Bubblewrap ends with bash, and the init with the last process inside.
    """

    def __init__(
        self,
        program: str,
        folder: str,
        environment: dict[str, str],
        interactive: bool,
        confinement: Confinement | None,
        loopback: Sequence[namespaces.Namespace],
    ) -> None:
        self.is_wrapped = bool(confinement and confinement.system_calls)
        self._sandbox = contextlib.ExitStack()
        self.terminal: int | None = None
        if interactive:
            self.terminal, inside = os.openpty()
            fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", _ROWS, _COLUMNS, 0, 0))
            given = [inside] * 3
            self.outputs = {self.terminal: "stdout"}
        else:
            (stdout, stdout_inside), (stderr, stderr_inside) = os.pipe(), os.pipe()
            given = [os.open(os.devnull, os.O_RDONLY), stdout_inside, stderr_inside]
            self.outputs = {stdout: "stdout", stderr: "stderr"}
        (command_inside, self._command_pipe), (state, state_inside) = os.pipe(), os.pipe()
        passed = [os.dup2(command_inside, COMMAND_FD), os.dup2(state_inside, STATE_FD)]
        self.outputs[state] = "state"
        self.pid: int | None = None
        environment = {**environment, "PWD": folder}
        argv = arguments(program)
        options: list[str] = []
        if self.is_wrapped:
            # In a session apart from bubblewrap's, neither Ctrl-C nor `kill 0` ends that ahead of bash.
            if interactive:
                argv = [shutil.which("setsid", path=os.defpath) or "setsid", "-c", *argv]
            options = ["--new-session", "--chdir", folder, *["--share-net"] * namespaces.join(loopback)]
        self._launch = Launch(argv, environment)
        try:
            if confinement:
                self._launch = self._sandbox.enter_context(confinement.launch(argv, environment, options))
            # Kept, because a dropped Popen would reap the shell, and its status would be lost.
            self._process = subprocess.Popen(
                self._launch.argv,
                stdin=given[0],
                stdout=given[1],
                stderr=given[2],
                pass_fds=[*passed, *self._launch.descriptors],
                cwd="/" if self.is_wrapped else folder,
                env={**self._launch.environment, tree.MARKER: environment[tree.MARKER]},
                # A session of its own has no controlling terminal, so password prompts fail at once.
                start_new_session=True,
                preexec_fn=_take_terminal if interactive and not self.is_wrapped else None,
            )
            self.pid = self._process.pid
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            os.write(
                given[2], os.fsencode(f"Cannot start {os.path.basename(program)} in {folder}: {error}\n")
            )
        for descriptor in {*given, *passed, command_inside, state_inside}:
            os.close(descriptor)
        for descriptor in self.outputs:
            os.set_blocking(descriptor, False)

    def begin(self, script: str) -> None:
        """`script` is what prepares the shell, a NUL, and the command."""
        with contextlib.suppress(BrokenPipeError), open(self._command_pipe, "wb") as pipe:
            pipe.write(os.fsencode(script))

    def vacate(self) -> None:
        """Takes the sandbox's placeholders out of sight, once its last process is gone."""
        self._launch.vacate()

    def as_keys(self, text: str) -> bytes:
        """A terminal that edits lines drops what exceeds about 1 kB of one, unless Ctrl-D hands it over."""
        keys = text.encode(errors="replace")
        assert self.terminal is not None
        if termios.tcgetattr(self.terminal)[_LOCAL_MODES] & termios.ICANON:
            return re.sub(rb"[^\r\n\x04]{1000}(?=[^\x04])", b"\\g<0>\x04", keys)
        return keys


def widen_if_full(pipe: int, waiting_bytes: int) -> None:
    """A flood then waits less. Not each pipe at its start, since Linux limits the sum of a user's."""
    if waiting_bytes == _USUAL_PIPE_BYTES:
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)


def _take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
