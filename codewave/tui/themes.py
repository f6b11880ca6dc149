"""Themes: one TOML file each, named after the file. A person's own replace built-ins of the same name."""

import asyncio
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator
from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color
from textual.theme import Theme

from codewave.config import Strict
from codewave.errors import UsageError
from codewave.files.disk import real
from codewave.project.written import read_toml, validate
from codewave.tui.disk_watch import DiskWatch

DEFAULT_THEME = "dark"


def _checked_colour(text: str) -> str:
    if not re.fullmatch(r"#(?:[0-9A-Fa-f]{3}){1,2}", text):
        raise ValueError(f'{text!r} is not a colour such as "#6cb6ff"')
    return text


Colour = Annotated[str, AfterValidator(_checked_colour)]

# The same colours give the same object, so that setting them again restyles nothing.
_terminal_theme: Callable[..., TerminalTheme] = cache(TerminalTheme)


class ThemeFile(Strict):
    dark: bool
    accent: Colour
    foreground: Colour
    background: Colour
    surface: Colour
    panel: Colour
    muted: Colour
    success: Colour
    warning: Colour
    error: Colour

    def as_theme(self, name: str) -> Theme:
        return Theme(
            name=name,
            primary=self.accent,
            **self.model_dump(exclude={"muted"}),
            variables={
                # Textual would tint these, and the contrast that the author chose would be lost.
                "text": self.foreground,
                "text-muted": self.muted,
                "foreground-muted": self.muted,
                "text-primary": self.accent,
                "text-accent": self.accent,
                "text-success": self.success,
                "text-warning": self.warning,
                "text-error": self.error,
                "block-cursor-foreground": self.background,
                "button-color-foreground": self.background,
                "link-color-hover": self.background,
                "border-blurred": self.panel,
                "scrollbar-background": self.surface,
            },
        )


def load_themes(settings_folder: Path) -> tuple[list[Theme], list[str]]:
    """Every usable theme, and a message for each file that is not one."""
    themes: dict[str, Theme] = {}
    problems = []
    for folder in (_built_in_folder(), settings_folder / "themes"):
        # Editors leave hidden lock and backup files beside the one that is open.
        for path in sorted(folder.glob("[!.]*.toml")):
            try:
                themes[path.stem] = validate(ThemeFile, read_toml(path), path).as_theme(path.stem)
            except UsageError as error:
                problems.append(str(error))
    return list(themes.values()), problems


def match_log_colours(app: App[Any]) -> None:
    """Has the basic colours that programs print follow the app's theme, now and when it changes."""
    _match(app, app.current_theme)
    app.theme_changed_signal.subscribe(app, partial(_match, app))


def _match(app: App[Any], theme: Theme) -> None:
    colours = theme.to_color_system().generate() | theme.variables
    ink, ground, grey = (
        Color.parse(colours[name]) for name in ("foreground", "background", "foreground-muted")
    )
    red, green, yellow, blue = (
        Color.parse(colours[f"text-{name}"]) for name in ("error", "success", "warning", "accent")
    )
    hues = [hue.rgb for hue in (red, green, yellow, blue, red.blend(blue, 0.45), blue.blend(green, 0.5))]
    black, white = (ground.blend(ink, 0.15), ink) if theme.dark else (ink, grey)
    normal, bright = (black.rgb, *hues, white.rgb), (grey.rgb, *hues, ink.rgb)
    app.ansi_theme_dark = app.ansi_theme_light = _terminal_theme(ground.rgb, ink.rgb, normal, bright)


def _built_in_folder() -> Path:
    """A wheel holds the themes inside the package; a checkout has them beside it."""
    package = Path(__file__).parents[1]
    return package / "themes" if (package / "themes").is_dir() else package.parent / "themes"


class Theming:
    """Applies a theme, and follows the person's files. `warn` hears of problems after those at the start."""

    def __init__(
        self, app: App[Any], folder: Path, wanted: str, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self._app, self._folder, self._warn = app, folder, warn
        self._watch = DiskWatch(self.reload)
        themes, self.problems = load_themes(folder)
        self._register(themes)
        try:
            self.use(wanted)
        except UsageError as error:
            self.use(DEFAULT_THEME)
            self.problems.append(str(error))
        _match(app, app.current_theme)

    def use(self, name: str) -> None:
        if name not in self.names:
            raise UsageError(f"There is no theme {name}.", f"Choose one of: {', '.join(self.names)}.")
        self._app.theme = name

    async def reload(self) -> None:
        before = self._app.current_theme
        themes, problems = await asyncio.to_thread(load_themes, self._folder)
        self._register(themes)
        for problem in problems:
            if problem not in self.problems:
                self._warn(problem)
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

    def _register(self, themes: list[Theme]) -> None:
        self.names = [theme.name for theme in themes]
        for theme in themes:
            self._app.register_theme(theme)


def _folders_behind(themes: Path) -> set[Path]:
    """Dotfile managers keep the files elsewhere, and link to them."""
    return (
        {real(themes), *(real(file).parent for file in themes.glob("*.toml"))} if themes.is_dir() else set()
    )
