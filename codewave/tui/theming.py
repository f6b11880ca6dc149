"""Applies themes, follows the person's theme files, and remembers a choice."""

import asyncio
from typing import TYPE_CHECKING

from codewave.errors import UsageError
from codewave.project.saving import save_setting
from codewave.tui.themes import DEFAULT_THEME, load_themes

if TYPE_CHECKING:
    from textual.theme import Theme

    from codewave.tui.app import CodeWaveApp


class Theming:
    def __init__(self, app: "CodeWaveApp") -> None:
        self._app = app
        self._folder = app.workspace.folders.settings
        self._following = False
        themes, self.problems = load_themes(self._folder)
        self._register(themes)
        wanted = app.workspace.settings.theme
        app.theme = wanted if wanted in self.names else DEFAULT_THEME
        if wanted not in self.names:
            self.problems.append(str(self._unknown(wanted)))

    def preview(self, name: str) -> None:
        self._app.theme = name

    async def choose(self, name: str) -> None:
        if name not in self.names:
            raise self._unknown(name)
        self.preview(name)
        await asyncio.to_thread(save_setting, self._app.workspace.folders, "theme", name)

    async def reload(self) -> None:
        before = self._app.current_theme
        themes, problems = await asyncio.to_thread(load_themes, self._folder)
        self._register(themes)
        for problem in problems:
            if problem not in self.problems:
                self._app.chat.note(problem, "warning")
        self.problems = problems
        if self._app.current_theme != before:
            self._app.mutate_reactive(type(self._app).theme)
        self.follow()

    def follow(self) -> None:
        """Reloads on save from now on. Without a folder of themes there is nothing to watch."""
        if not self._following and (self._folder / "themes").is_dir():
            self._following = True
            self._app.run_worker(self._watch())

    async def _watch(self) -> None:
        watchfiles = await asyncio.to_thread(__import__, "watchfiles")
        try:
            async for _ in watchfiles.awatch(
                self._folder / "themes", debounce=200, step=100, recursive=False
            ):
                await self.reload()
        except OSError as error:
            self._app.chat.note(f"Themes will not reload on save: {error}. /theme reloads them.", "warning")

    def _register(self, themes: list["Theme"]) -> None:
        self.names = [theme.name for theme in themes]
        for theme in themes:
            self._app.register_theme(theme)

    def _unknown(self, name: str) -> UsageError:
        return UsageError(f"There is no theme {name}.", f"Choose one of: {', '.join(self.names)}.")
