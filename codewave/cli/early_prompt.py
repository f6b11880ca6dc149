"""A prompt that takes keys while the full-screen app is still being imported."""

import contextlib
import os
import re
import select
import signal
import termios
import threading
from collections.abc import Iterator

from codewave.tui.pauses import LONG_PAUSE, PAUSE, PAUSE_SECONDS

_STDIN, _STDOUT = 0, 1
_IFLAG, _LFLAG, _CC = 0, 3, 6
# The other screen, bracketed paste, and no wrapping; then the same undone.
_ENTER = b"\x1b[?1049h\x1b[2J\x1b[?2004h\x1b[?7l"
_LEAVE = b"\x1b[?7h\x1b[?2004l\x1b[?1049l"
_SEQUENCE = re.compile(rb"\x1b(\[[ -?]*[@-~]|O.|[^\x1b])?")


class EarlyPrompt:
    """Does nothing unless stdin and stdout are a terminal. Leaving the context restores it."""

    def __init__(self) -> None:
        self._typed = bytearray()
        self._undo = contextlib.ExitStack()
        self._reading = contextlib.ExitStack()
        self._handed_over = False

    @classmethod
    def start(cls) -> "EarlyPrompt":
        prompt = cls()
        if os.isatty(_STDIN) and os.isatty(_STDOUT):
            # A signal may come once the prompt shows, and before the caller has entered the context.
            with contextlib.ExitStack() as on_failure:
                on_failure.push(prompt)
                prompt._take_terminal()
                prompt._start_reading()
                on_failure.pop_all()
        return prompt

    def finish(self) -> bytes:
        """Hands over the screen and all that was typed, with its pauses marked.

        Echo, line editing and Enter's translation stay off, so that no key falls between two modes.
        """
        self._reading.close()
        self._handed_over = True
        return bytes(self._typed)

    @contextlib.contextmanager
    def without_thread(self) -> Iterator[None]:
        """For a fork. Keys wait in the terminal meanwhile."""
        self._reading.close()
        yield
        self._start_reading()

    def __enter__(self) -> "EarlyPrompt":
        return self

    def __exit__(self, *_: object) -> None:
        self._reading.close()
        with contextlib.suppress(OSError, termios.error):  # The terminal may have been closed.
            self._undo.close()

    def _take_terminal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            self._undo.callback(signal.signal, number, signal.signal(number, _exit_on))
        self._undo.callback(termios.tcsetattr, _STDIN, termios.TCSANOW, termios.tcgetattr(_STDIN))
        self._undo.callback(lambda: self._handed_over or os.write(_STDOUT, _LEAVE))
        mode = termios.tcgetattr(_STDIN)
        mode[_IFLAG] &= ~termios.ICRNL
        mode[_LFLAG] &= ~(termios.ECHO | termios.ICANON)
        mode[_CC][termios.VMIN] = 1
        termios.tcsetattr(_STDIN, termios.TCSANOW, mode)
        if select.select([_STDIN], [], [], 0)[0]:
            # In the mode before, the terminal turned Enter into the code of Ctrl-J.
            self._typed += os.read(_STDIN, 1 << 16).replace(b"\n", b"\r")
        os.write(_STDOUT, _ENTER)
        self._draw()

    def _start_reading(self) -> None:
        stopped, stop = os.pipe()
        reader = threading.Thread(target=self._read, args=(stopped,), name="early-prompt", daemon=True)
        reader.start()
        self._reading.callback(os.close, stopped)
        self._reading.callback(reader.join)
        self._reading.callback(os.close, stop)

    def _read(self, stopped: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                is_timing = self._typed and not self._typed.endswith(LONG_PAUSE)
                ready = select.select([_STDIN, stopped], [], [], PAUSE_SECONDS if is_timing else None)[0]
                if not ready:
                    self._typed += PAUSE
                elif stopped not in ready and (keys := os.read(_STDIN, 1 << 16)):
                    self._typed += keys
                    self._draw()
                else:
                    return

    def _draw(self) -> None:
        """Shows the line being typed where the app's prompt box will be."""
        columns, rows = os.get_terminal_size(_STDOUT)
        line = ""
        for key in _SEQUENCE.sub(b"", self._typed[-4096:]).decode(errors="ignore"):
            if key in "\x7f\b":
                line = line[:-1]
            elif key in "\r\n":
                line = ""
            elif key.isprintable():
                line += key
        os.write(_STDOUT, f"\x1b[{max(1, rows - 2)};1H\x1b[2K  › {line[-max(1, columns - 6) :]}".encode())


def _exit_on(number: int, _: object) -> None:
    raise SystemExit(128 + number)
