"""The tasks dialog by itself, for `codewave tasks`."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from codewave.protocol.tasks import TaskSource
from codewave.tui.clipboard import copy_text
from codewave.tui.driver import QuickDriver, escape_hold
from codewave.tui.tasks.dialog import TasksDialog
from codewave.tui.text import safe
from codewave.tui.themes import DEFAULT_THEME, load_themes, match_log_colours


class TasksApp(App[None]):
    TITLE = "CodeWave tasks"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(
        self, source: TaskSource, theme_name: str, settings_folder: Path, escape_hold_ms: float | None = None
    ) -> None:
        super().__init__()
        self.driver_class = partial(  # type: ignore[assignment]
            QuickDriver, hold=escape_hold(escape_hold_ms), typed_so_far=None, on_hang_up=self.exit
        )
        self.animation_level = "none"
        self._source = source
        themes, self._problems = load_themes(settings_folder)
        for theme in themes:
            self.register_theme(theme)
        if theme_name not in (names := [theme.name for theme in themes]):
            self._problems.append(f"There is no theme {theme_name}. Choose from {', '.join(names)}.")
            theme_name = DEFAULT_THEME
        self.theme = theme_name

    def on_mount(self) -> None:
        match_log_colours(self)
        for problem in self._problems:
            self.notify(safe(problem), severity="warning", markup=False)
        dialog = TasksDialog(self._source, can_ask=False, can_open=False)
        self.push_screen(dialog, lambda _: self.exit())

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            copy_text(self, text)
