"""Asks before the app ends with tasks running, or with something that could not be stored."""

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
MAX_UNSAVED_NAMED = 2  # With as many tasks, the question still fits 24 rows.
_CHOICES: dict[str, QuitChoice | None] = {
    "Stop them and quit": "stop",
    "Keep commands running and quit": "keep",
    "Go back": None,
}
_WITHOUT_TASKS: dict[str, QuitChoice | None] = {"Go back": None, "Quit anyway": "stop"}


class QuitDialog(Dialog[QuitChoice]):
    DEFAULT_CSS = """
    QuitDialog #frame { width: 64; }
    QuitDialog Static { margin-bottom: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    QuitDialog #unsaved { text-wrap: wrap; text-overflow: fold; color: $warning; }
    """

    def __init__(self, tasks: Sequence[BackgroundTask], unsaved: Sequence[str]) -> None:
        super().__init__()
        self._tasks, self._unsaved = tasks, unsaved
        self._choices = _CHOICES if tasks else _WITHOUT_TASKS

    def compose(self) -> ComposeResult:
        count, most = len(self._tasks), MAX_UNSAVED_NAMED if self._unsaved else MAX_NAMED
        rows = [Content.assemble(("● ", "$primary"), one_line(task.title)) for task in self._tasks[:most]]
        if count > most:
            rows.append(Content.styled(f"  and {count - most} more", "$text-muted"))
        if any(task.type != "shell" for task in self._tasks):
            rows.append(Content.styled("Subagents and workflows end with the app.", "$warning"))
        with VerticalGroup(id="frame") as frame:
            stake = f"{counted(count, 'task')} running" if count else "something unsaved"
            frame.border_title = f"Quit with {stake}?"
            frame.border_subtitle = "↑↓ move · Enter choose · Esc go back"
            if self._unsaved:
                named = [one_line(sentence) for sentence in self._unsaved[:MAX_UNSAVED_NAMED]]
                if more := len(self._unsaved) - len(named):
                    named.append(f"And {more} more, listed when you quit.")
                yield Static(Content("\n".join(named)), id="unsaved")
            if rows:
                yield Static(Content("\n").join(rows))
            yield OptionList(*self._choices)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._choices[str(event.option.prompt)])
