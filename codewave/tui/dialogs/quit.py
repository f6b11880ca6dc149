"""Asks what becomes of running tasks when the app ends."""

from collections.abc import Sequence
from typing import Literal

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import OptionList, Static

from codewave.records import BackgroundTask
from codewave.tui.dialogs.base import Dialog
from codewave.tui.text import counted, one_line

QuitChoice = Literal["stop", "keep"]

MAX_NAMED = 6
_CHOICES: dict[str, QuitChoice | None] = {
    "Stop them and quit": "stop",
    "Keep commands running and quit": "keep",
    "Go back": None,
}


class QuitDialog(Dialog[QuitChoice]):
    DEFAULT_CSS = """
    QuitDialog #frame { width: 64; }
    QuitDialog Static { margin-bottom: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, tasks: Sequence[BackgroundTask]) -> None:
        super().__init__()
        self._tasks = tasks

    def compose(self) -> ComposeResult:
        count = len(self._tasks)
        rows = [
            Content.assemble(("● ", "$primary"), one_line(task.title)) for task in self._tasks[:MAX_NAMED]
        ]
        if count > MAX_NAMED:
            rows.append(Content.styled(f"  and {count - MAX_NAMED} more", "$text-muted"))
        if any(task.type != "shell" for task in self._tasks):
            rows.append(Content.styled("Subagents and workflows end with the app.", "$warning"))
        with VerticalGroup(id="frame") as frame:
            frame.border_title = f"Quit with {counted(count, 'task')} running?"
            frame.border_subtitle = "↑↓ move · Enter choose · Esc go back"
            yield Static(Content("\n").join(rows))
            yield OptionList(*_CHOICES)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(_CHOICES[str(event.option.prompt)])
