"""Drives the installed program in a real pseudo-terminal, and reads its screen as a person would."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

import pyte

from codewave.tui.pauses import PAUSE_SECONDS
from tests.support.screen import shows
from tests.support.waiting import PATIENCE, wait_until

PROGRAM = str(Path(sys.executable).with_name("codewave"))

ENTER, ESC, TAB, BACKSPACE = "\r", "\x1b", "\t", "\x7f"
UP, DOWN, SHIFT_TAB, F1 = "\x1b[A", "\x1b[B", "\x1b[Z", "\x1bOP"
FOCUS_LOST, FOCUS_GAINED = "\x1b[O", "\x1b[I"

# The kitty key protocol, which pyte would print as text, and the start of a sequence that is cut off.
_KITTY = re.compile(rb"\x1b\[[<>]\d*u")
_UNFINISHED = re.compile(rb"\x1b(\[[<>]?\d*)?\Z")
# Makes the terminal the controlling one. `preexec_fn` is not safe beside threads.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
# A paste, or keys up to a line break or to an Esc before a slash command.
_KEYSTROKES = re.compile(r"(?:\x1b\[200~.*?\x1b\[201~|.)*?(?:[\r\n]|\x1b(?=/)|\Z)", re.DOTALL)


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


def keystrokes(keys):
    """Cuts keys where only a person's pause tells them from a paste, or from a key with Alt."""
    return list(filter(None, _KEYSTROKES.findall(keys)))


class Terminal:
    """Leaving the context ends the program, if it still runs."""

    def __init__(self, *arguments, cwd, program=PROGRAM, size=(100, 30), env=None):
        self.raw = b""
        self._fed = 0
        self._owes_pause = False
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._master, self._slave = os.openpty()
        self.resize(*size)
        self._mode_before = termios.tcgetattr(self._slave)
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", _LOGIN, program, *map(str, arguments)],
            stdin=self._slave,
            cwd=cwd,
            env={**os.environ, **(env or {})},
        )
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.wait()
            os.close(self._slave)

    @property
    def text(self):
        fresh = _UNFINISHED.sub(b"", self.raw[self._fed :])
        if not fresh and self._text is not None:
            return self._text
        self._fed += len(fresh)
        self._stream.feed(_KITTY.sub(b"", fresh))
        rows, columns = range(self._screen.lines), range(self._screen.columns)
        self._text = "\n".join(
            "".join(self._screen.buffer[y][x].data for x in columns).rstrip() for y in rows
        )
        return self._text

    @property
    def cells(self):
        """The rows of characters with their colours, as of the last look at `text`."""
        rows, columns = range(self._screen.lines), range(self._screen.columns)
        return [[self._screen.buffer[y][x] for x in columns] for y in rows]

    @property
    def restored(self):
        """Whether the terminal is as a shell needs it: its old mode, the first screen, a cursor, no mouse."""
        left_on = any(
            self.raw.rfind(b"\x1b[?%dh" % mode) > self.raw.rfind(b"\x1b[?%dl" % mode)
            for mode in (1049, 1000, 1003, 1004, 2004)
        )
        hidden = self.raw.rfind(b"\x1b[?25l") > self.raw.rfind(b"\x1b[?25h")
        return not left_on and not hidden and termios.tcgetattr(self._slave) == self._mode_before

    def send(self, keys):
        """Types as a person does, who pauses after Enter and Esc."""
        for burst in keystrokes(keys):
            self.pause()
            self.send_at_once(burst)
            self._owes_pause = burst[-1] in (ENTER, "\n", ESC)

    def send_at_once(self, keys):
        data = keys.encode()
        while data:
            data = data[os.write(self._master, data) :]

    def pause(self):
        """Makes the pause that is due, if any. The program times it from when it has read the keys before."""
        if self._owes_pause:
            self._owes_pause = False
            self.until(
                lambda: not select.select([self._slave], [], [], 0)[0] or self.process.poll() is not None,
                "the keys being read",
            )
            time.sleep(3 * PAUSE_SECONDS)

    def submit(self, line):
        self.send(line + ENTER)

    def until(self, condition, what=None):
        """Like `wait_until`, and a failure shows the screen."""
        try:
            return wait_until(condition, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text}") from None

    def sees(self, *texts):
        self.until(lambda: all(shows(self.text, text) for text in texts), f"{texts} on the screen")

    def no_longer_sees(self, text):
        self.until(lambda: not shows(self.text, text), f"{text!r} leaving the screen")

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        self._text = None
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def signal(self, number=signal.SIGTERM):
        self.process.send_signal(number)

    def hang_up(self):
        """Closes the terminal's window."""
        if not self._closing.is_set():
            self._closing.set()
            self._reader.join()
            os.close(self._master)

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None, "the program's end")
        return self.process.returncode

    def _read(self):
        with contextlib.suppress(OSError):
            while not self._closing.is_set():
                if select.select([self._master], [], [], 0.02)[0]:
                    self.raw += os.read(self._master, 1 << 16)
