"""A search line over the prompt box, with what is searched in full view."""

from collections.abc import Callable

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Static

from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.keymap import in_typed_order

_KEYS = {-1: "Enter or ↑ earlier · ↓ later · Esc close", 1: "Enter or ↓ next · ↑ previous · Esc close"}


class FindBar(Dialog[None]):
    DEFAULT_CSS = """
    FindBar {
        background: $background 1%;
        #bar { dock: bottom; padding: 1 1; background: $surface; }
        Static { padding: 0 1; color: $text-muted; }
    }
    """
    BINDINGS = in_typed_order([("enter", "go_on"), ("up", "step(-1)"), ("down", "step(1)")])

    def __init__(self, placeholder: str, find: Callable[[str, int], bool], query: str, onward: int) -> None:
        """`find` gets the query and a step: 1 down, -1 up, or 0 for a new query. Enter steps `onward`."""
        super().__init__()
        self._find, self._onward = find, onward
        self._input = LineInput(placeholder, query)
        self._hint = Static(_KEYS[onward])
        self._found_for = ""

    def compose(self) -> ComposeResult:
        yield VerticalGroup(self._input, self._hint, id="bar")

    def action_close(self) -> None:
        self._catch_up()
        super().action_close()

    def action_go_on(self) -> None:
        self.action_step(self._onward)

    def action_step(self, step: int) -> None:
        self._catch_up()
        self._search(step)

    @on(LineInput.Changed)
    def _catch_up(self) -> None:
        """A key may act before the news of the letters typed ahead of it."""
        if self._input.value != self._found_for:
            self._found_for = self._input.value
            self._search(0)

    def _search(self, step: int) -> None:
        found = self._find(self._input.value, step) or not self._input.value
        self._hint.update(_KEYS[self._onward] if found else "No match · Esc close")
