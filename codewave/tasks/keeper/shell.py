"""Starts a command's shell, and reads back the folder and variables that it ended with."""

import contextlib
import fcntl
import os
import re
import signal
import struct
import termios

_COMMAND_FD, _STATE_FD = 212, 213
_LOCAL_MODES = 3
_ROWS, _COLUMNS = 40, 120

# One line, so that bash's messages count lines as the command does. The command arrives on a pipe
# because an argument is limited to 128 kB. The trap covers `exit`; the direct call covers a command
# that sets a trap of its own.
_SCRIPT = (
    "__codewave_save() { local IFS=$'\\n' __name; set +eux; "
    "builtin printf '%s\\0' \"$PWD\"; "
    'for __name in $(builtin compgen -e); do builtin printf \'%s=%s\\0\' "$__name" "${!__name}"; done; '
    "builtin printf '\\0'; __codewave_save() { :; }; }; "
    f"trap '{{ __codewave_save >&{_STATE_FD}; }} 2>/dev/null' EXIT; "
    f"IFS= read -r -d '' __codewave_init <&{_COMMAND_FD}; "
    f"IFS= read -r -d '' __codewave_command <&{_COMMAND_FD}; exec {_COMMAND_FD}<&-; "
    'eval "$__codewave_init"; eval "$__codewave_command"; '
    f"{{ __codewave_status=$?; __codewave_save >&{_STATE_FD}; exit $__codewave_status; }} 2>/dev/null"
)


class Shell:
    """`outputs` maps each descriptor to read to its stream's name; `terminal` takes input.

    `script` is what prepares the shell, a NUL, and the command.
    """

    def __init__(
        self, bash: str, script: str, folder: str, environment: dict[str, str], interactive: bool
    ) -> None:
        self.terminal: int | None = None
        if interactive:
            self.terminal, inside = os.openpty()
            fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", _ROWS, _COLUMNS, 0, 0))
            given = dict.fromkeys((0, 1, 2), inside)
            self.outputs = {self.terminal: "stdout"}
        else:
            (stdout, stdout_inside), (stderr, stderr_inside) = os.pipe(), os.pipe()
            given = {0: os.open(os.devnull, os.O_RDONLY), 1: stdout_inside, 2: stderr_inside}
            self.outputs = {stdout: "stdout", stderr: "stderr"}
        given[_COMMAND_FD], command_pipe = os.pipe()
        state, given[_STATE_FD] = os.pipe()
        self.outputs[state] = "state"

        # Until the child has dropped the keeper's handler, a SIGTERM would be swallowed by it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        self.pid = os.fork()
        if self.pid == 0:
            _become_shell(bash, given, folder, environment, interactive)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        for descriptor in set(given.values()):
            os.close(descriptor)
        with contextlib.suppress(BrokenPipeError), open(command_pipe, "wb") as pipe:
            pipe.write(os.fsencode(script))
        for descriptor in self.outputs:
            os.set_blocking(descriptor, False)

    def as_keys(self, text: str) -> bytes:
        """A terminal that edits lines drops what exceeds about 1 kB of one, unless Ctrl-D hands it over."""
        keys = text.encode(errors="replace")
        assert self.terminal is not None
        if termios.tcgetattr(self.terminal)[_LOCAL_MODES] & termios.ICANON:
            return re.sub(rb"[^\r\n\x04]{1000}(?=[^\x04])", b"\\g<0>\x04", keys)
        return keys


def parse_state(data: bytes) -> dict[str, object] | None:
    """None if the shell ended without saying, as after `exec` or a signal."""
    whole, end, _ = data.partition(b"\0\0")
    if not end:
        return None
    folder, *variables = os.fsdecode(whole).split("\0")
    return {"folder": folder, "environment": dict(pair.split("=", 1) for pair in variables if "=" in pair)}


def _become_shell(
    bash: str, given: dict[int, int], folder: str, environment: dict[str, str], interactive: bool
) -> None:
    try:
        # A session of its own has no controlling terminal, so password prompts fail at once.
        os.setsid()
        for target, source in given.items():
            os.dup2(source, target)
        if interactive:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        os.chdir(folder)
        os.execve(bash, ["bash", "-c", _SCRIPT], {**environment, "PWD": folder})
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"Cannot start bash in {folder}: {error}\n"))
    finally:
        os._exit(127)
