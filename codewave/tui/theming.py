"""Applies themes, follows the person's theme files, and remembers a choice."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.errors import UsageError
from codewave.files.disk import real
from codewave.project.saving import save_setting
from codewave.tui.disk_watch import DiskWatch
from codewave.tui.themes import DEFAULT_THEME, load_themes

if TYPE_CHECKING:
    from textual.theme import Theme

    from codewave.tui.app import CodeWaveApp


class Theming:
    def __init__(self, app: "CodeWaveApp") -> None:
        self._app = app
        self._folder = app.workspace.folders.settings
        self._watch = DiskWatch(self.reload)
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
        await self.follow()

    async def follow(self) -> None:
        """Reloads on save from now on. Without a folder of themes there is nothing to watch."""
        if folders := await asyncio.to_thread(_folders_behind, self._folder / "themes"):
            self._watch.follow(folders)

    async def close(self) -> None:
        await self._watch.close()

    def _register(self, themes: list["Theme"]) -> None:
        self.names = [theme.name for theme in themes]
        for theme in themes:
            self._app.register_theme(theme)

    def _unknown(self, name: str) -> UsageError:
        return UsageError(f"There is no theme {name}.", f"Choose one of: {', '.join(self.names)}.")


def _folders_behind(themes: Path) -> set[Path]:
    """Dotfile managers keep the files elsewhere, and link to them."""
    return (
        {real(themes), *(real(file).parent for file in themes.glob("*.toml"))} if themes.is_dir() else set()
    )
