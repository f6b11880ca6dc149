"""Asks before the app ends with tasks running, or with something that could not be stored."""

from collections.abc import Sequence
from typing import Literal

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from codewave.records import BackgroundTask
from codewave.tui.dialogs.base import ListDialog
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


class QuitDialog(ListDialog[QuitChoice]):
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    QuitDialog #frame { width: 64; }
    QuitDialog Static { margin-bottom: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    QuitDialog #unsaved { text-wrap: wrap; text-overflow: fold; color: $warning; }
    """

    def __init__(self, tasks: Sequence[BackgroundTask], unsaved: Sequence[str]) -> None:
        self._tasks, self._unsaved = tasks, unsaved
        self._meanings = _CHOICES if tasks else _WITHOUT_TASKS
        stake = f"{counted(len(tasks), 'task')} running" if tasks else "something unsaved"
        super().__init__(f"Quit with {stake}?", "↑↓ move · Enter choose · Esc go back", *self._meanings)

    def compose(self) -> ComposeResult:
        count, most = len(self._tasks), MAX_UNSAVED_NAMED if self._unsaved else MAX_NAMED
        rows = [Content.assemble(("● ", "$primary"), one_line(task.title)) for task in self._tasks[:most]]
        if count > most:
            rows.append(Content.styled(f"  and {count - most} more", "$text-muted"))
        if any(task.type != "shell" for task in self._tasks):
            rows.append(Content.styled("Subagents and workflows end with the app.", "$warning"))
        with self.frame:
            if self._unsaved:
                named = [one_line(sentence) for sentence in self._unsaved[:MAX_UNSAVED_NAMED]]
                if more := len(self._unsaved) - len(named):
                    named.append(f"And {more} more, listed when you quit.")
                yield Static(Content("\n".join(named)), id="unsaved")
            if rows:
                yield Static(Content("\n").join(rows))
            yield self.choices

    def action_choose(self) -> None:
        self.answer(list(self._meanings.values())[self.choices.highlighted or 0])
