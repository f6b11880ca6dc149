"""The tasks dialog by itself, for `codewave tasks`."""

from pathlib import Path
from typing import ClassVar

from textual.binding import Binding, BindingType

from codewave.protocol.tasks import TaskSource
from codewave.tui.clipboard import copy_text
from codewave.tui.compat.driver import TerminalApp
from codewave.tui.tasks.dialog import TasksDialog
from codewave.tui.text import safe
from codewave.tui.themes import Theming, match_log_colours


class TasksApp(TerminalApp[None]):
    TITLE = "CodeWave tasks"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(
        self, source: TaskSource, theme_name: str, settings_folder: Path, escape_hold_ms: float | None = None
    ) -> None:
        super().__init__()
        self.use_quick_driver(escape_hold_ms, self.exit)
        self._source = source
        self._problems = Theming(self, settings_folder, theme_name).problems

    def on_mount(self) -> None:
        match_log_colours(self)
        for problem in self._problems:
            self.notify(safe(problem), severity="warning", markup=False)
        dialog = TasksDialog(self._source, can_ask=False, can_open=False)
        self.push_screen(dialog, lambda _: self.exit())

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            copy_text(self, text)
