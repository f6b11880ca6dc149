"""Passes the person's keys to an interactive task, as a terminal would."""

import re
from collections.abc import Awaitable, Callable

from textual import events
from textual.widgets import Static

SEQUENCES = {
    "enter": "\r",
    "tab": "\t",
    "shift+tab": "\x1b[Z",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
}


class Keyboard(Static, can_focus=True):
    DEFAULT_CSS = """
    Keyboard { display: none; padding: 0 2; color: $text-accent; background: $panel; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._send: Callable[[str], Awaitable[None]] | None = None

    def open(self, send: Callable[[str], Awaitable[None]]) -> None:
        self._send = send
        self.update("Your keys go to the task, Enter, Ctrl-C and Ctrl-D included.")
        self.display = True
        self.screen.set_focus(self)

    def disconnect(self) -> None:
        """It keeps the focus, or the rest of a word would be taken for the dialog's keys."""
        if self._send:
            self._send = None
            self.update("The task has ended, so your keys go nowhere.")

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key != "escape"

    async def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        if re.fullmatch(r"ctrl\+[a-z]", event.key):
            await self._type(event, chr(ord(event.key[-1]) & 0x1F))
        else:
            await self._type(event, SEQUENCES.get(event.key) or event.character)

    async def on_paste(self, event: events.Paste) -> None:
        await self._type(event, event.text.replace("\r\n", "\r"))

    def on_blur(self) -> None:
        # When the whole terminal loses the focus, it comes back here.
        if self.app.app_focus and self.screen.focused is not self:
            self.display = False

    async def _type(self, event: events.Event, text: str | None) -> None:
        """Waiting here keeps the keys in order, and holds up no other widget."""
        event.stop()
        if text and self._send:
            await self._send(text)
