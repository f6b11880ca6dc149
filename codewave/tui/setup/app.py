"""The set-up by itself, for `codewave acp --setup`. It exits with the model that it saved."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from codewave.config import Folders, Settings
from codewave.tui.compat.driver import TerminalApp
from codewave.tui.dialogs.base import LineInput
from codewave.tui.setup.dialog import SetupDialog
from codewave.tui.themes import Theming


class SetupApp(TerminalApp[str]):
    TITLE = "CodeWave set-up"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, folders: Folders, settings: Settings) -> None:
        super().__init__()
        self.use_quick_driver(settings.escape_hold_ms, self.exit)
        Theming(self, folders.settings, settings.theme)
        self._dialog = SetupDialog(folders, settings, has_prompt=False)

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed and isinstance(self.focused, LineInput) and self.focused.take_text(event):
            return
        await super().on_event(event)

    def on_mount(self) -> None:
        self.push_screen(self._dialog, self.exit)
