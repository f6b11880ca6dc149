"""Asks before the app ends with work running, or with something that could not be stored."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from codewave.protocol.requests import Leaving
from codewave.protocol.snapshot import Snapshot
from codewave.tui.conversations import title_of
from codewave.tui.dialogs.base import ListDialog
from codewave.tui.text import one_line

MAX_NAMED = 6
MAX_UNSAVED_NAMED = 2  # With as many tasks, the question still fits 24 rows.
_CHOICES: dict[str, Leaving | None] = {
    "Leave it running and quit": "quit",
    "Stop it and quit": "stop",
    "Go back": None,
}
_WITHOUT_WORK: dict[str, Leaving | None] = {"Go back": None, "Quit anyway": "quit"}


def work_of(snapshot: Snapshot) -> list[str]:
    """A line on each thing that would end with the conversation."""
    activity = snapshot.activity
    has_turn = activity.status == "running" or activity.queue.prompts
    state = "A question waits" if activity.approvals else "The agent is working" if has_turn else ""
    commands = (progress.task for progress in activity.commands.values())
    tasks = {task.id: task for task in (*commands, *snapshot.tasks)}.values()
    turn = [f"{state}: {title_of(snapshot)}"] if state else []
    return [
        *turn,
        *(
            f"@{task.machine} " * bool(task.machine) + task.title
            for task in tasks
            if task.running and not task.keep
        ),
    ]


class QuitDialog(ListDialog[Leaving]):
    closes_on_typing = True
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    QuitDialog #frame { width: 64; }
    QuitDialog Static { margin-bottom: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    QuitDialog #unsaved { text-wrap: wrap; text-overflow: fold; color: $warning; }
    """

    def __init__(self, work: Sequence[str], unsaved: Sequence[str]) -> None:
        self._work, self._unsaved = work, unsaved
        self._meanings = _CHOICES if work else _WITHOUT_WORK
        stake = "work running" if work else "something unsaved"
        super().__init__(f"Quit with {stake}?", "↑↓ move · Enter choose · Esc go back", *self._meanings)

    def compose(self) -> ComposeResult:
        count, most = len(self._work), MAX_UNSAVED_NAMED if self._unsaved else MAX_NAMED
        rows = [Content.assemble(("● ", "$primary"), one_line(line)) for line in self._work[:most]]
        if count > most:
            rows.append(Content.styled(f"  and {count - most} more", "$text-muted"))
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
