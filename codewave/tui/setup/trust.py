"""Asks whether a folder's own settings, or Claude Code's, may be used. Nothing that is typed can answer."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from codewave.base.values import dataclass
from codewave.config import Folders, Settings
from codewave.errors import FileError
from codewave.project.consent import Consent, remember_answer
from codewave.project.layers import load_settings
from codewave.project.trust import needs_trust, remember_trust
from codewave.tui.asking.question import REACTION_SECONDS
from codewave.tui.compat.driver import TerminalApp
from codewave.tui.dialogs.base import ListDialog
from codewave.tui.tasks.keyboard import SEQUENCES
from codewave.tui.text import one_line
from codewave.tui.themes import Theming

_ROWS_AROUND_REASONS = 13
_SEQUENCES = {key: SEQUENCES[key] for key in ("enter", "backspace", "left", "right", "up", "down")}
_SEQUENCES["escape"] = "\x1b[27u"


@dataclass(frozen=True)
class Wording:
    title: str
    lead: str
    yes: str
    no: str
    note: str


TRUST = Wording(
    "Trust this folder?",
    "Its own settings would:",
    "Trust this folder",
    "Go on without these settings",
    "You are asked again if these settings change.",
)
CONSENT = Wording(
    "Use these settings from Claude Code?",
    "Its hooks and allow rules would:",
    "Use them",
    "Go on without them",
    "Either answer is kept. You are asked about new or changed ones.",
)


class TrustDialog(ListDialog[bool]):
    """No row is selected until the person moves to one, so an Enter that ends a typed line cannot answer."""

    _armed = False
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

    def __init__(self, folder: Path, reasons: Sequence[str], wording: Wording) -> None:
        super().__init__(wording.title, "", f"› {wording.yes}", f"› {wording.no}")
        self._folder, self._reasons, self._lead = folder, reasons, wording.lead
        self._scroll = VerticalScroll(can_focus=False)
        self._note = Static(wording.note, id="note")

    def compose(self) -> ComposeResult:
        with self.frame:
            yield Static(Content(one_line(str(self._folder))), id="folder")
            yield Static(self._lead)
            with self._scroll:
                yield Static(_bulleted(self._reasons))
            yield self._note
            yield self.choices

    def on_mount(self) -> None:
        self.choices.highlighted = None
        self.set_timer(REACTION_SECONDS, self._arm)

    def on_resize(self, event: events.Resize) -> None:
        self._scroll.styles.max_height = max(2, event.size.height - _ROWS_AROUND_REASONS)
        self.call_after_refresh(self._mention_more)

    def takes(self, key: str) -> bool:
        """Any other key was meant for the prompt."""
        if key == "enter":
            return self.choices.highlighted is not None
        return self._armed and key in ("up", "down", "pageup", "pagedown", "escape")

    def note_typing(self) -> None:
        self.choices.highlighted = None
        self.frame.border_subtitle = "Typing is kept for the prompt · ↑↓ select · Enter confirm · Esc no"

    def action_page(self, direction: int) -> None:
        rows = direction * max(1, self._scroll.size.height - 1)
        self._scroll.scroll_relative(y=rows, animate=False, immediate=True)

    def action_choose(self) -> None:
        if self._armed and self.choices.highlighted is not None:
            self.answer(self.choices.highlighted == 0)

    def action_close(self) -> None:
        self.answer(False)

    def _arm(self) -> None:
        self._armed = True
        self.frame.border_subtitle = self.frame.border_subtitle or "↑↓ select · Enter confirm · Esc no"

    def _mention_more(self) -> None:
        if self._scroll.max_scroll_y:
            self._note.update(Content.styled("↓ The list goes on: PageDown shows the rest.", "bold $warning"))


def _bulleted(reasons: Sequence[str]) -> Table:
    table = Table.grid(Column(width=2), Column(overflow="fold", ratio=1), expand=True)
    for reason in reasons:
        table.add_row("•", Text(one_line(reason)))
    return table


class TrustApp(TerminalApp[bool], inherit_bindings=False):
    """Adds to `typed` what was meant for the prompt, as a terminal would send it. Ctrl-C gives no answer."""

    def __init__(
        self,
        folders: Folders,
        settings: Settings,
        reasons: Sequence[str],
        typed: bytearray,
        wording: Wording = TRUST,
    ) -> None:
        super().__init__()
        Theming(self, folders.settings, settings.theme)
        self._dialog, self._typed = TrustDialog(folders.project, reasons, wording), typed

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
    while True:
        if not _ask(folders, reasons, bytearray() if typed is None else typed, TRUST):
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


def ask_consent(folders: Folders, consent: Consent, typed: bytearray) -> None:
    """As `ask_trust`, for one folder of Claude Code's. A no is remembered too."""
    agrees = _ask(folders, consent.question(), typed, CONSENT, consent.folder.path)
    try:
        remember_answer(folders, consent, agrees)
    except FileError as error:
        print(f"codewave: your answer is not kept, so they stay off. {one_line(str(error))}", file=sys.stderr)


def _ask(
    folders: Folders, reasons: Sequence[str], typed: bytearray, wording: Wording, about: Path | None = None
) -> bool:
    settings, _ = load_settings(folders, {})
    app = TrustApp(replace(folders, project=about or folders.project), settings, reasons, typed, wording)
    # Without `typed_so_far`, the driver leaves echo off, as the app that follows needs it.
    app.use_quick_driver(settings.escape_hold_ms, app.exit)
    if (agreed := app.run()) is None:
        raise KeyboardInterrupt
    return agreed
