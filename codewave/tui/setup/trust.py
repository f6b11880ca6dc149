"""Asks whether a folder's own settings may be used. Nothing that is typed can answer."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from codewave.config import Folders, Settings, load_settings
from codewave.errors import FileError
from codewave.project.trust import needs_trust, remember_trust
from codewave.tui.dialogs.approval import REACTION_SECONDS
from codewave.tui.dialogs.base import Dialog
from codewave.tui.driver import QuickDriver, escape_hold
from codewave.tui.text import one_line
from codewave.tui.themes import DEFAULT_THEME, load_themes

_ROWS_AROUND_REASONS = 13
_SEQUENCES = {
    "enter": "\r",
    "backspace": "\x7f",
    "escape": "\x1b[27u",
    "left": "\x1b[D",
    "right": "\x1b[C",
    "up": "\x1b[A",
    "down": "\x1b[B",
}


class TrustDialog(Dialog[bool]):
    """No row is selected until the person moves to one, so an Enter that ends a typed line cannot answer."""

    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    TrustDialog {
        #frame { border: round $warning; }
        #frame > Static { padding: 0 1; }
        #folder { text-style: bold; max-height: 2; }
        #note { color: $text-muted; }
        VerticalScroll { height: auto; margin: 1 0; padding-left: 1; scrollbar-size-vertical: 1; }
        OptionList { margin-top: 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", priority=True),
        Binding("up", "move('cursor_up')", priority=True),
        Binding("down", "move('cursor_down')", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, folder: Path, reasons: Sequence[str]) -> None:
        super().__init__()
        self._folder, self._reasons = folder, reasons
        self._armed = False
        self._frame = VerticalGroup(id="frame")
        self._scroll = VerticalScroll(can_focus=False)
        self._note = Static("You are asked again if these settings change.", id="note")
        self._choices = OptionList("› Trust this folder", "› Go on without these settings")
        self._choices.can_focus = False

    def compose(self) -> ComposeResult:
        self._frame.border_title = "Trust this folder?"
        with self._frame:
            yield Static(Content(one_line(str(self._folder))), id="folder")
            yield Static("Its own settings would:")
            with self._scroll:
                yield Static(_bulleted(self._reasons))
            yield self._note
            yield self._choices

    def on_mount(self) -> None:
        self._choices.highlighted = None
        self.set_timer(REACTION_SECONDS, self._arm)

    def on_resize(self, event: events.Resize) -> None:
        self._scroll.styles.max_height = max(2, event.size.height - _ROWS_AROUND_REASONS)
        self.call_after_refresh(self._mention_more)

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def takes(self, key: str) -> bool:
        """Any other key was meant for the prompt."""
        if key == "enter":
            return self._choices.highlighted is not None
        return self._armed and key in ("up", "down", "pageup", "pagedown", "escape")

    def note_typing(self) -> None:
        self._choices.highlighted = None
        self._frame.border_subtitle = "Typing is kept for the prompt · ↑↓ select · Enter confirm · Esc no"

    async def action_move(self, motion: str) -> None:
        if self._armed:
            await self._choices.run_action(motion)

    def action_page(self, direction: int) -> None:
        rows = direction * max(1, self._scroll.size.height - 1)
        self._scroll.scroll_relative(y=rows, animate=False, immediate=True)

    def action_choose(self) -> None:
        if self._armed and self._choices.highlighted is not None:
            self.answer(self._choices.highlighted == 0)

    def action_close(self) -> None:
        self.answer(False)

    def _arm(self) -> None:
        self._armed = True
        self._frame.border_subtitle = self._frame.border_subtitle or "↑↓ select · Enter confirm · Esc no"

    def _mention_more(self) -> None:
        if self._scroll.max_scroll_y:
            self._note.update(Content.styled("↓ The list goes on: PageDown shows the rest.", "bold $warning"))


def _bulleted(reasons: Sequence[str]) -> Table:
    table = Table.grid(Column(width=2), Column(overflow="fold", ratio=1), expand=True)
    for reason in reasons:
        table.add_row("•", Text(one_line(reason)))
    return table


class TrustApp(App[bool], inherit_bindings=False):
    """Adds to `typed` what was meant for the prompt, as a terminal would send it. Ctrl-C gives no answer."""

    TITLE = "CodeWave"
    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self, folders: Folders, settings: Settings, reasons: Sequence[str], typed: bytearray
    ) -> None:
        super().__init__()
        themes = {theme.name: theme for theme in load_themes(folders.settings)[0]}
        self.register_theme(theme := themes.get(settings.theme, themes[DEFAULT_THEME]))
        self.theme = theme.name
        self._dialog, self._typed = TrustDialog(folders.project, reasons), typed

    async def on_mount(self) -> None:
        await self.push_screen(self._dialog, self.exit)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Paste):
            self._keep(f"\x1b[200~{event.text}\x1b[201~")
        elif not isinstance(event, events.Key) or (self._dialog.is_active and self._dialog.takes(event.key)):
            await super().on_event(event)
        elif event.key in ("ctrl+c", "ctrl+d", "ctrl+q"):
            self.exit()
        elif sequence := _SEQUENCES.get(event.key, event.character):
            self._keep(sequence)

    def _keep(self, sequence: str) -> None:
        self._typed += sequence.encode(errors="replace")
        self._dialog.note_typing()


def ask_trust(folders: Folders, reasons: Sequence[str], typed: bytearray | None = None) -> bool:
    """Asks in this terminal, and remembers a yes. Raises KeyboardInterrupt if the person quits instead.

    Keys that were meant for the prompt are added to `typed`. Nothing else may read the terminal meanwhile.
    """
    settings, _ = load_settings(folders, {})
    while True:
        app = TrustApp(folders, settings, reasons, bytearray() if typed is None else typed)
        app.driver_class = partial(  # type: ignore[assignment]
            QuickDriver,
            hold=escape_hold(settings.escape_hold_ms),
            # Without it, the driver leaves echo off, as the app that follows needs it.
            typed_so_far=None,
            on_hang_up=app.exit,
        )
        if (agreed := app.run()) is None:
            raise KeyboardInterrupt
        if not agreed:
            return False
        # A yes covers what was shown, and the files may have changed while the question was open.
        shown, reasons = reasons, needs_trust(folders)
        if set(reasons) <= set(shown):
            break
    try:
        remember_trust(folders)
    except FileError as error:
        print(f"codewave: the folder is trusted for this run only. {one_line(str(error))}", file=sys.stderr)
    return True
