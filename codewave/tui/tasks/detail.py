"""One task, or one step of a workflow: its facts, its steps and its output."""

import asyncio
from functools import partial

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.widget import Widget
from textual.widgets import Label, Static

from codewave.files.logs import read_tail
from codewave.protocol.tasks import TaskOutput, TaskSource
from codewave.records import BackgroundTask, WorkflowStep
from codewave.tui.tasks import describe
from codewave.tui.tasks.keyboard import Keyboard
from codewave.tui.tasks.output import OutputPane
from codewave.tui.tasks.table import Column, Table

# What may be long comes last, where it hides nothing.
_FACTS = ("Status", "Reason", "Machine", "Process", "Needs", "Log", "Command", "Prompt")


class FactLines(VerticalScroll):
    DEFAULT_CSS = """
    FactLines { height: auto; max-height: 33vh; scrollbar-size-vertical: 1; }
    FactLines Label { width: 9; color: $text-muted; }
    FactLines:focus Label { color: $text-accent; }
    """

    def allow_focus(self) -> bool:
        return self.max_scroll_y > 0


class TaskDetail(Vertical):
    DEFAULT_CSS = """
    TaskDetail {
        display: none;
        .fact { padding: 0 1 0 2; }
        .value { width: 1fr; }
        Table { margin-top: 1; max-height: 35vh; }
    }
    """

    def __init__(self, source: TaskSource, *, can_open: bool) -> None:
        super().__init__()
        self.steps: Table[WorkflowStep] = Table()
        self.output = OutputPane(can_open=can_open)
        self.keyboard = Keyboard()
        self._source = source
        self._values = {label: Static(classes="value") for label in _FACTS}
        self._facts = {
            label: HorizontalGroup(Label(label), value, classes="fact")
            for label, value in self._values.items()
        }
        self._reading: object = None

    def compose(self) -> ComposeResult:
        yield from (FactLines(*self._facts.values()), self.steps, self.output, self.keyboard)

    @property
    def main(self) -> Widget:
        """The widget that has the keys unless the person moves them."""
        return self.steps if self.steps.display and not self.output.search.display else self.output.view

    def show(self, task: BackgroundTask, step: WorkflowStep | None) -> None:
        subject = step or task
        facts = dict(describe.facts(subject))
        for label, line in self._facts.items():
            line.display = label in facts
            if label in facts and facts[label] != self._values[label].content:
                self._values[label].update(facts[label])
        self.steps.display = step is None and bool(task.steps)
        if self.steps.display:
            self.steps.fill(task.steps, _step_columns(task.steps))
        if not task.running:
            self.keyboard.disconnect()
        if (reading := (subject.status, subject.output_path)) != self._reading:
            self._reading = reading
            reader = partial(_step_output, step) if step else partial(self._source.output, task.id)
            self.output.read(reader, subject.output_path, live=subject.status == "running")

    def clear(self) -> None:
        self._reading = None
        self.keyboard.display = False
        self.output.clear()
        self.query_one(FactLines).scroll_home(animate=False)


async def _step_output(step: WorkflowStep) -> TaskOutput:
    if step.output_path is None:
        return TaskOutput("")
    try:
        return TaskOutput(await asyncio.to_thread(read_tail, step.output_path))
    except OSError as error:
        return TaskOutput(f"Cannot read this step's log: {error.strerror or error}.")


def _step_columns(steps: tuple[WorkflowStep, ...]) -> list[Column[WorkflowStep]]:
    id_width = min(20, max(len("Step"), *(len(step.id) for step in steps)))
    return [
        Column("Step", lambda step: describe.brief(step.id), id_width),
        Column("Status", describe.status, len("✓ completed")),
        Column("Command or prompt", lambda step: describe.brief(step.run or step.prompt or "")),
        Column("Needs", lambda step: describe.brief(", ".join(step.needs)), 14),
        Column("Time", describe.duration, 7, right=True),
    ]
