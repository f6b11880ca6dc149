"""Textual's terminal driver, with a quick Esc, exact pastes, and no polling.

It needs Textual's private parser, which is one reason why that version is pinned.
"""

import codecs
import contextlib
import os
import re
import select
import sys
import termios
import tty
from collections.abc import Callable, Container, Iterator
from typing import Any, TextIO, cast

from textual import constants, events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

import codewave.tui.textual_fixes  # noqa: F401 - every app uses this driver

_ESC = "\x1b"
# Escs that begin no sequence, and the character after them.
_ESC_THEN = re.compile(r"(\x1b+)([^\x1b\[\]OP\\]|\Z)")
# Alt with these moves or deletes by words, as Option with the arrows does on a Mac.
_WORD_KEYS = {"b": "ctrl+left", "f": "ctrl+right", "d": "alt+delete", "\x7f": "alt+backspace"}


def escape_hold(setting_ms: float | None) -> float:
    """Seconds to wait for more after an Esc. A network may split an arrow key just behind its Esc."""
    remote = "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ
    return (setting_ms if setting_ms is not None else 50 if remote else 5) / 1000


def write_to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver:
        app._driver.write(sequence)


class InputDecoder:
    """Turns a terminal's bytes into events.

    Pastes bypass Textual's parser, which takes what follows a pasted colour code for keys.
    """

    def __init__(self, hold: float, bound_keys: Container[str] = ()) -> None:
        self._hold, self._bound_keys = hold, bound_keys
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None
        self._settled = True

    @property
    def patience(self) -> float | None:
        """After this many seconds without input, `silence` is due."""
        if self._settled or self._paste is not None:
            return None
        return self._hold if self._held == _ESC else constants.ESCAPE_DELAY

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._held, self._settled = self._held + self._decode(data), "", False
        while text:
            marker = BRACKETED_PASTE_START if self._paste is None else BRACKETED_PASTE_END
            before, found, text = text.partition(marker)
            if not found and (cut := before.rfind(_ESC)) >= 0 and marker.startswith(before[cut:]):
                before, self._held = before[:cut], before[cut:]
            if self._paste is None:
                yield from self._keys(before)
                self._paste = [] if found else None
            else:
                self._paste.append(before)
                if found:
                    yield events.Paste("".join(self._paste).replace("\r\n", "\n").replace("\r", "\n"))
                    self._paste = None

    def silence(self) -> Iterator[Message]:
        held, self._held = self._held, ""
        self._settled = not held
        if held == _ESC:
            yield events.Key("escape", _ESC)
        else:
            yield from self._parser.feed(held) if held else self._parser.tick()

    def _keys(self, text: str) -> Iterator[Message]:
        """Alt-X comes as Esc and X. So does typing just after an Esc, which tmux holds for half a second."""
        while match := _ESC_THEN.search(text):
            yield from self._parse(text[: match.start()])
            with_alt = self._with_alt(match[2]) if match[2] else None
            for _ in range(len(match[1]) - bool(with_alt)):
                yield events.Key("escape", _ESC)
            if with_alt:
                yield events.Key(with_alt, None)
            text = text[match.end() if with_alt else match.end(1) :]
        yield from self._parse(text)

    def _with_alt(self, character: str) -> str | None:
        """The key that Alt makes of it, if that key has a use."""
        if character == "\r":
            return "alt+enter"
        if character < " ":
            key = f"alt+ctrl+{chr(ord(character) + 96)}"
        else:
            key = f"alt+{'shift+' * character.isupper()}{character.lower()}"
        return key if key in self._bound_keys else _WORD_KEYS.get(character)

    def _parse(self, text: str) -> Iterator[Message]:
        for message in self._parser.feed(text) if text else ():
            # Textual leaves Enter unnamed in xterm's report of a modified key.
            if isinstance(message, events.Key) and message.key.endswith("+\r"):
                yield events.Key(message.key.replace("\r", "enter"), None)
            else:
                yield message


class _ClosableTerminal:
    """Output that outlasts a closed terminal. An error would end the writer, and so block the app."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending: list[str] = []

    def write(self, text: str) -> None:
        self._pending.append(text)

    def flush(self) -> None:
        data = memoryview("".join(self._pending).encode(errors="replace"))
        self._pending.clear()
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._descriptor, data) :]


class QuickDriver(LinuxDriver):
    def __init__(
        self,
        *arguments: Any,
        hold: float,
        typed_so_far: Callable[[], bytes] | None,
        on_hang_up: Callable[[], object],
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self._file = cast(TextIO, _ClosableTerminal(sys.stdout.fileno()))  # type: ignore[assignment]
        self._hold = hold
        self._typed_so_far = typed_so_far
        self._on_hang_up = on_hang_up
        self._typed_ahead = b""
        self._stop_pipe: tuple[int, int] | None = None

    def start_application_mode(self) -> None:
        typed_so_far, self._typed_so_far = self._typed_so_far, None
        self._typed_ahead = typed_so_far() if typed_so_far else b""
        self._stop_pipe = self._stop_pipe or os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if typed_so_far and self.attrs_before:
            # The early prompt turned these off, so the mode that Textual saved lacks them.
            self.attrs_before[tty.IFLAG] |= termios.ICRNL
            self.attrs_before[tty.LFLAG] |= termios.ECHO | termios.ICANON

    def write(self, data: str) -> None:
        """Drops what is drawn while the terminal is lent out."""
        if self._writer_thread and self._writer_thread.is_alive():
            super().write(data)

    def disable_input(self) -> None:
        if self._stop_pipe:
            os.write(self._stop_pipe[1], b".")
            super().disable_input()
            for end in self._stop_pipe:
                os.close(end)
            self._stop_pipe = None

    def run_input_thread(self) -> None:
        assert self._stop_pipe
        # The tasks dialog by itself has no key map.
        stopped, decoder = self._stop_pipe[0], InputDecoder(self._hold, getattr(self._app, "keymap", ()))
        messages = decoder.feed(self._typed_ahead)
        while True:
            for message in messages:
                self.process_message(message)
            ready = select.select([self.fileno, stopped], [], [], decoder.patience)[0]
            if stopped in ready:
                return
            if not ready:
                messages = decoder.silence()
            elif data := self._read():
                messages = decoder.feed(data)
            else:
                self._loop.call_soon_threadsafe(self._on_hang_up)
                return

    def _read(self) -> bytes:
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
