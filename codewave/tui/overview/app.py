"""The overview by itself, for `codewave sessions`. It exits with the id to switch to."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from codewave.protocol.client import Opener
from codewave.tui.compat.driver import TerminalApp
from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.overview.dialog import SessionsDialog
from codewave.tui.text import safe
from codewave.tui.themes import Theming


class SessionsApp(TerminalApp[str]):
    TITLE = "CodeWave sessions"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, opener: Opener) -> None:
        super().__init__()
        self.use_quick_driver(opener.settings.escape_hold_ms, self.exit)
        self._opener = opener
        self._problems = Theming(self, opener.folders.settings, opener.settings.theme).problems

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            if isinstance(self.screen, Dialog) and await self.screen.take(event):
                return
            if isinstance(self.focused, LineInput) and self.focused.take_text(event):
                return
        await super().on_event(event)

    def on_mount(self) -> None:
        for problem in self._problems:
            self.notify(safe(problem), severity="warning", markup=False)
        self.push_screen(SessionsDialog(self._opener), self.exit)
