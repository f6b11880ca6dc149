"""Textual's terminal driver, with a quick Esc, exact pastes, and no polling."""

import contextlib
import os
import select
import sys
import termios
import threading
import traceback
import tty
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO, TypeVar, cast

from rich.text import Text
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from codewave.tui.compat import fixes, savings  # noqa: F401 - every app uses this driver
from codewave.tui.compat.input_decoder import InputDecoder
from codewave.tui.text import safe

T = TypeVar("T")

_WRITER_HEAD_START_SECONDS = 0.001


def escape_hold(setting_ms: float | None) -> float:
    """Seconds to wait for more after an Esc. A network may split an arrow key just behind its Esc."""
    remote = "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ
    return (setting_ms if setting_ms is not None else 50 if remote else 5) / 1000


def write_to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver:
        app._driver.write(sequence)


class _ClosableTerminal:
    """Output that outlasts a closed terminal. An error would end the writer, and so block the app."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending: list[str] = []
        self.flushed = threading.Event()

    def write(self, text: str) -> None:
        self._pending.append(text)

    def flush(self) -> None:
        data = memoryview("".join(self._pending).encode(errors="replace"))
        self._pending.clear()
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._descriptor, data) :]
        self.flushed.set()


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
        self._terminal = _ClosableTerminal(sys.stdout.fileno())
        self._file = cast(TextIO, self._terminal)  # type: ignore[assignment]
        self._hold = hold
        self._typed_so_far = typed_so_far
        self._on_hang_up = on_hang_up
        self.typed_ahead = b""
        self._stop_pipe: tuple[int, int] | None = None

    def start_application_mode(self) -> None:
        typed_so_far, self._typed_so_far = self._typed_so_far, None
        self.typed_ahead = typed_so_far() if typed_so_far else b""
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

    def let_writer_go_first(self) -> None:
        """Otherwise its thread waits for the interpreter until all that follows a key is done."""
        self._terminal.flushed.clear()
        self._terminal.flushed.wait(_WRITER_HEAD_START_SECONDS)

    def send_message(self, message: Message) -> None:
        """Textual makes a task and two futures for each."""
        self._loop.call_soon_threadsafe(self._app.post_message, message)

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
        messages = decoder.replay(self.typed_ahead)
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


class TerminalApp(App[T]):
    TITLE = "CodeWave"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self) -> None:
        super().__init__()
        self.animation_level = "none"
        self._looks: object = None

    def settle_looks(self) -> None:
        """Call it once the first theme is set. Textual would parse and apply all styles three times over."""
        self.stylesheet.set_variables(self.get_css_variables())
        self._looks = (self.current_theme, self.ansi_theme)

    def refresh_css(self, animate: bool = True) -> None:
        if (looks := (self.current_theme, self.ansi_theme)) != self._looks:
            self._looks = looks
            super().refresh_css(animate)

    def use_quick_driver(
        self,
        hold_ms: float | None,
        on_hang_up: Callable[[], object],
        typed_so_far: Callable[[], bytes] | None = None,
    ) -> None:
        self.driver_class = partial(  # type: ignore[assignment]
            QuickDriver, hold=escape_hold(hold_ms), typed_so_far=typed_so_far, on_hang_up=on_hang_up
        )

    @property
    def has_keys_typed_ahead(self) -> bool:
        return isinstance(self._driver, QuickDriver) and bool(self._driver.typed_ahead)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold a key."""
        self.panic(Text(safe(traceback.format_exc())))
