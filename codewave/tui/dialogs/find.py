"""A search line over the prompt box, with the conversation in full view."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.widgets import Static

from codewave.tui.chat.view import ChatView
from codewave.tui.dialogs.base import Dialog, LineInput

_KEYS = "Enter or ↑ earlier · ↓ later · Esc close"


class FindBar(Dialog[None]):
    DEFAULT_CSS = """
    FindBar {
        background: $background 1%;
        #bar { dock: bottom; padding: 1 1; background: $surface; }
        Static { padding: 0 1; color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,up", "step(True)", priority=True),
        Binding("down", "step(False)", priority=True),
    ]

    def __init__(self, chat: ChatView, query: str) -> None:
        super().__init__()
        self._chat = chat
        self._input = LineInput("Find in the conversation", query)
        self._hint = Static(_KEYS)

    def compose(self) -> ComposeResult:
        yield VerticalGroup(self._input, self._hint, id="bar")

    def on_input_changed(self) -> None:
        self.action_step(backwards=True)

    def on_unmount(self) -> None:
        self._chat.find("")

    def action_step(self, backwards: bool) -> None:
        found = self._chat.find(self._input.value, backwards)
        self._hint.update(_KEYS if found or not self._input.value else "No match · Esc close")
