"""The list of tasks, newest first, with its filter."""

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Input, Static

from codewave.records import BackgroundTask
from codewave.tui.tasks import describe
from codewave.tui.tasks.query_box import QueryBox
from codewave.tui.tasks.table import Column, Table

_WIDE = 110


class TaskList(VerticalGroup):
    DEFAULT_CSS = """
    TaskList {
        Table { min-height: 6; }
        #nothing { height: 6; content-align: center middle; color: $text-muted; }
        #summary {
            height: 2;
            padding: 1 1 0 2;
            color: $text-muted;
            text-wrap: nowrap;
            text-overflow: ellipsis;
        }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.filter = QueryBox("Filter", "words from an id, a status, a description or a command")
        self.table: Table[BackgroundTask] = Table()
        self._nothing = Static(id="nothing")
        self._summary = Static(id="summary")
        self._tasks: Sequence[BackgroundTask] = ()

    def compose(self) -> ComposeResult:
        yield from (self.filter, self.table, self._nothing, self._summary)

    def show(self, tasks: Sequence[BackgroundTask], select: str | None = None) -> None:
        self._tasks = tasks
        query = self.filter.input.value
        rows = [task for task in reversed(tasks) if not query or describe.matches(task, query)]
        self.table.fill(rows, _columns(rows), select)
        self.table.display, self._nothing.display = bool(rows), not rows
        self._nothing.update("No task matches the filter" if tasks else "No background tasks")
        self._summarise()

    @on(Input.Changed)
    def apply_filter(self) -> None:
        self.show(self._tasks)

    @on(Table.Moved)
    def _summarise(self) -> None:
        """Says what the selected row has no room for."""
        parts = []
        if task := self.table.chosen:
            parts = [
                *describe.marks(task),
                *describe.usage(task),
                *describe.outcome(task),
                *filter(None, [task.machine_note]),
            ]
            parts.append(task.command or task.title)
        self._summary.update(Content(describe.brief(" · ".join(parts))), layout=False)


def _columns(tasks: Sequence[BackgroundTask]) -> list[Column[BackgroundTask]]:
    def widest(heading: str, texts: set[str]) -> int:
        return max(map(len, {heading, *texts}))

    one_of_each_state = {(task.status, task.waiting_for, task.machine_state): task for task in tasks}.values()
    states = {describe.status(task).plain for task in one_of_each_state}
    return [
        Column("ID", lambda task: describe.brief(task.id), widest("ID", {task.id for task in tasks})),
        Column("Type", lambda task: task.type, widest("Type", {task.type for task in tasks})),
        Column("Status", describe.status, widest("✓ completed", states)),
        Column(
            "Task",
            lambda task: describe.brief(task.title),
            tags=lambda task: [*describe.ports(task).split(), *describe.marks(task)],
        ),
        Column("CPU", describe.cpu, 5, right=True, from_width=_WIDE),
        Column("Memory", describe.memory, 7, right=True, from_width=_WIDE),
        Column("Start", lambda task: describe.started(task.start_time), 6, right=True),
        Column("Time", describe.duration, 7, right=True),
    ]
