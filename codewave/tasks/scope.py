"""One agent's share of a session's tasks."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from codewave.base.confinement import Confinement
from codewave.base.values import dataclass
from codewave.errors import TaskError
from codewave.records import TaskType, WorkflowStep
from codewave.tasks.command import CommandTask
from codewave.tasks.hosted import HostedTask, Work
from codewave.tasks.machines.machines import Machines
from codewave.tasks.shell import Shell
from codewave.tasks.store import MAIN
from codewave.tasks.supervisor import Supervisor
from codewave.tasks.task import Task

MAX_COMMAND_BYTES = 1_000_000
MAX_PATTERN_CHARACTERS = 1000

_MAX_REPEATS = 100_000
_IDS_NAMED = 30


@dataclass(frozen=True)
class ShellCommand:
    text: str
    description: str = ""
    background: bool = False
    service: bool = False
    keep: bool = False
    interactive: bool = False
    notify_on: str | None = None
    unsandboxed: bool = False
    is_persons: bool = False
    machine: str = ""
    # If it ends attached, nobody reads its record later, as a resumed workflow does a step's.
    is_fleeting: bool = False

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise TaskError("The command is empty.", "Give a command to run.")
        if len(self.text) > MAX_COMMAND_BYTES:
            raise TaskError("The command is longer than 1 MB.", "Write it to a file and run that.")
        if re.search("[\0\ud800-\udc7f\udd00-\udfff]", self.text):
            raise TaskError(
                "The command holds a NUL or half a character.", "Write it as an escape, like $'\\x80'."
            )
        if self.notify_on is not None:
            check_pattern(self.notify_on, "notify_on")

    @property
    def effects(self) -> tuple[str, ...]:
        """What a question must say, since the command line does not show it."""
        sentences = {
            "It outlives the app: it keeps running after CodeWave exits.": self.keep,
            "It runs in the background, as a service with no end.": self.service,
            "It runs in the background, with no timeout.": self.background and not self.service,
            "It gets a terminal that the agent can type to.": self.interactive,
        }
        return tuple(sentence for sentence, holds in sentences.items() if holds)


class Clearance(Protocol):
    async def __call__(
        self,
        command: str,
        folder: Path,
        approved: bool,
        network: bool = False,
        unsandboxed: bool = False,
        machine: str = "",
    ) -> Confinement | None:
        """How the rules let a command run now; raises if they do not. It never asks the person."""


def check_pattern(pattern: str, name: str) -> None:
    if not 0 < len(pattern) <= MAX_PATTERN_CHARACTERS:
        raise TaskError(f"{name} must have 1 to {MAX_PATTERN_CHARACTERS} characters.", "Correct it.")
    # Nested counts multiply, and the matcher unrolls them before any time limit applies.
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)[,}]", pattern)) > _MAX_REPEATS:
        raise TaskError(
            f"The {{counts}} of {name} multiply to more than {_MAX_REPEATS:,}.", "Use + or * instead."
        )
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise TaskError(f"{name} is not a valid regular expression: {error}.", "Correct it.") from None


class TaskScope:
    """A subagent sees only its own tasks; the main agent sees the session's. News goes to the owner alone."""

    def __init__(self, supervisor: Supervisor, owner: str, shell: Shell, clear: Clearance) -> None:
        self.owner, self.shell, self.clear = owner, shell, clear
        self.is_closed = False
        self._supervisor = supervisor
        self._observer: Callable[[Task], None] | None = None

    def report_to(self, on_change: Callable[[Task], None]) -> None:
        self._observer = lambda task: on_change(task) if task.record.owner == self.owner else None
        self._supervisor.observers.append(self._observer)

    def own(self) -> list[Task]:
        return [task for task in self._supervisor.tasks.values() if task.record.owner == self.owner]

    def visible(self) -> Mapping[str, Task]:
        return self._supervisor.tasks if self.owner == MAIN else {task.id: task for task in self.own()}

    def find(self, task_id: str) -> Task:
        visible = self.visible()
        if task := visible.get(task_id.strip()):
            return task
        known = [task.id for task in visible.values() if task.background][-_IDS_NAMED:]
        remedy = f"These tasks exist: {', '.join(known)}." if known else "There are no background tasks."
        raise TaskError(f"Task {task_id[:80]!r} was not found.", remedy)

    def resumable(self, task_id: str, kind: TaskType) -> Task:
        task = self.find(task_id)
        if task.state.type != kind:
            raise TaskError(f"Task {task.id} is not a {kind}.", f"Give a {kind}'s id as resume.")
        if task.running:
            cause = f"{kind.capitalize()} {task.id} is still running."
            raise TaskError(cause, "Wait for its notice, or stop it first.")
        return task

    def start_command(self, command: ShellCommand, folder: Path | None = None) -> CommandTask:
        """Only for a command that the person wrote, which no rule and no sandbox holds."""
        return self.start_cleared(
            replace(command, is_persons=True), folder or self.shell.folder_for_person(), None
        )

    def start_cleared(
        self, command: ShellCommand, folder: Path, confinement: Confinement | None
    ) -> CommandTask:
        """`confinement` is what the rules answered."""
        is_persons = command.is_persons and not confinement
        if command.machine:
            self.check_machine(command)
        elif not is_persons:
            self.shell.check_path(confinement)
        record = self._supervisor.new_record(
            "shell",
            self.owner,
            command.background,
            command=command.text,
            description=command.description[:200],
            service=command.service,
            keep=command.keep,
            interactive=command.interactive,
            sandbox=("online" if confinement.network else "offline") if confinement else None,
        )
        record = record.model_copy(
            update={
                "folder": str(folder),
                "notify_on": command.notify_on,
                "unsandboxed": command.unsandboxed,
                "is_persons": is_persons,
            }
        )
        if not command.machine:
            return self._supervisor.start_command(
                record, command.text, self.shell, confinement, command.is_fleeting
            )
        if record.task.command != command.text:
            raise TaskError("The command holds a key, which is not sent to another machine.", "Leave it out.")
        return self._supervisor.start_on_machine(record, command.machine, self.shell.root)

    @property
    def machines(self) -> Machines:
        return self._supervisor.machines

    def check_machine(self, command: ShellCommand) -> None:
        if command.machine:
            self.machines.check(command.machine, interactive=command.interactive, service=command.service)

    def start_hosted(
        self,
        kind: TaskType,
        description: str,
        background: bool,
        work: Work,
        steps: tuple[WorkflowStep, ...] = (),
    ) -> HostedTask:
        record = self._supervisor.new_record(
            kind, self.owner, background, description=description[:200], steps=steps
        )
        return self._supervisor.start_hosted(record, work)

    async def collect(self, task: CommandTask, size: int) -> str:
        """The output of an attached command that has ended. Its log stays only if the text points to it."""
        notes = []
        if task.final_shell and task.state.status != "killed":
            notes = self.shell.carry_over(task.record, task.final_shell, task.confinement)
        text, whole = await task.excerpt(size)
        self._supervisor.forget(task, remove_log=whole)
        return "\n".join([text, *(f"[{note}]" for note in notes)])

    def forget(self, task: Task) -> None:
        """Drops an attached command that has ended, but not its log."""
        self._supervisor.forget(task, remove_log=False)

    def has_pending_work(self) -> bool:
        """Whether a task runs whose end is worth waiting for."""
        states = (task.state for task in self.own() if task.running)
        return any(not (s.service or s.keep or s.leftover or s.waiting_for == "input") for s in states)

    async def close(self) -> None:
        """Stops the owner's tasks, except kept ones, and waits until they are gone."""
        self.is_closed = True
        if self._observer:
            self._supervisor.observers.remove(self._observer)
            self._observer = None
        await self._supervisor.stop_unkept("app", self.owner)
