"""Lists every action with its keys and its slash command."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from codewave.tui.dialogs.base import Dialog


class HelpDialog(Dialog[None]):
    DEFAULT_CSS = """
    HelpDialog #frame { width: 94; max-height: 100%; padding: 1 1; scrollbar-size-vertical: 1; }
    """

    def __init__(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Each row is an action's summary, its keys and its command."""
        super().__init__()
        self._rows = rows

    def compose(self) -> ComposeResult:
        summaries, all_keys, _ = (max(map(len, column)) + 2 for column in zip(*self._rows, strict=True))
        lines = [
            Content.assemble(
                summary.ljust(summaries), (keys.ljust(all_keys), "$primary"), (command, "$text-muted")
            )
            for summary, keys, command in self._rows
        ]
        with VerticalScroll(id="frame") as frame:
            frame.border_title = "Keys and commands"
            frame.border_subtitle = "↑↓ scroll · Esc close"
            yield Static("!command runs it yourself. @ names a file.\n", markup=False)
            yield Static(Content("\n").join(lines))
