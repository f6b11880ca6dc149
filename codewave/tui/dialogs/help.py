"""Lists every action with its keys and its slash command."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from codewave.tui.dialogs.base import Dialog
from codewave.tui.text import one_line

WIDTH = 94
MAX_COMMAND_COLUMNS = 24
# The border, the padding and the scrollbar.
_FRAME_WIDTH = 5


class HelpDialog(Dialog[None]):
    DEFAULT_CSS = f"""
    HelpDialog #frame {{ width: {WIDTH}; max-height: 100%; padding: 1 1; scrollbar-size-vertical: 1; }}
    """

    def __init__(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Each row is an action's summary, its keys and its command."""
        super().__init__()
        self._rows = rows
        self._table = Static()

    def compose(self) -> ComposeResult:
        self.on_resize()
        with VerticalScroll(id="frame") as frame:
            frame.border_title = "Keys and commands"
            frame.border_subtitle = "↑↓ scroll · Esc close"
            yield Static("!command runs it yourself. @ names a file.\n", markup=False)
            yield self._table

    def on_resize(self) -> None:
        _, all_keys, commands = (max(map(len, column)) for column in zip(*self._rows, strict=True))
        commands = min(commands, MAX_COMMAND_COLUMNS)
        summaries = max(8, min(WIDTH, self.app.size.width) - _FRAME_WIDTH - all_keys - commands - 2)
        lines = [
            Content.assemble(
                Content(one_line(summary)).truncate(summaries, ellipsis=True, pad=True),
                (f" {keys:{all_keys}} ", "$primary"),
                Content.styled(one_line(command), "$text-muted").truncate(commands, ellipsis=True),
            )
            for summary, keys, command in self._rows
        ]
        self._table.update(Content("\n").join(lines))
