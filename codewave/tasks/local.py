"""The tasks of this process, as a `TaskSource`."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path

from codewave.base.concurrency import Changes
from codewave.base.redaction import MARK
from codewave.errors import TaskError
from codewave.protocol.tasks import TaskOutput
from codewave.records import BackgroundTask
from codewave.tasks.command import CommandTask
from codewave.tasks.sampling import Sampler
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.task import Task

SAMPLE_SECONDS = 1.5


class LocalTasks:
    def __init__(self, scopes: Callable[[], Iterable[TaskScope]], changes: Changes) -> None:
        """`scopes` gives each session's main scope; `changes` announces each change of a task."""
        self._scopes, self._changes = scopes, changes

    def current(self) -> list[BackgroundTask]:
        return [task.state for task in self._tasks()]

    async def watch(self) -> AsyncIterator[Sequence[BackgroundTask]]:
        sampler, samples, next_sample = Sampler(), dict[str, dict[str, object]](), 0.0
        while True:
            shown = self.current()
            yield [task.model_copy(update=samples.get(task.id)) if task.running else task for task in shown]
            sampling = any(task.running and task.type == "shell" for task in shown)
            try:
                async with asyncio.timeout(next_sample - time.monotonic() if sampling else None):
                    await self._differs_from(shown)
            except TimeoutError:
                samples = await asyncio.to_thread(sampler.sample, [task.record for task in self._tasks()])
                next_sample = time.monotonic() + SAMPLE_SECONDS

    async def next_change(self) -> None:
        """Returns when a task or an agent's status has changed."""
        looks = itertools.count()
        await self._changes.until(lambda: next(looks))

    async def output(self, task_id: str) -> TaskOutput:
        return await self._find(task_id)[1].output()

    async def stop(self, task_id: str) -> None:
        await self._find(task_id)[1].stop_and_wait("user")

    async def set_keep(self, task_id: str, keep: bool) -> None:
        await self._command(task_id, "outlive the app").set_keep(keep)

    async def keep_all(self) -> None:
        for task in self._tasks():
            if isinstance(task, CommandTask):
                with contextlib.suppress(TaskError):  # it has finished, or is a subagent's
                    await task.set_keep(True)

    async def send_input(self, task_id: str, text: str) -> None:
        await self._command(task_id, "take input").type(text)

    async def run_again(self, task_id: str, *, approved: bool = True) -> BackgroundTask:
        """`approved` says that the person asked for it. A deny rule and plan mode hold even then."""
        scope, task = self._find(task_id)
        was = task.state
        if was.command is None:
            raise TaskError("Only a command can be run again.", "Ask the agent to resume this task.")
        if MARK in was.command:
            raise TaskError("The command held the model's key, which is not stored.", "Run it anew.")
        description = "" if was.leftover else was.description
        command = ShellCommand(
            was.command, description, True, was.service, was.keep, was.interactive, task.record.notify_on
        )
        await scope.clear(command, folder := Path(task.record.folder), approved)
        self._find(task_id)  # Its session may have closed meanwhile.
        again = scope.start_command(command, folder)
        await again.started()
        return again.state

    async def _differs_from(self, shown: list[BackgroundTask]) -> None:
        await self._changes.until(lambda: self.current() != shown)

    def _tasks(self) -> list[Task]:
        tasks = (task for scope in self._scopes() for task in scope.visible().values() if task.background)
        return sorted(tasks, key=lambda task: task.state.start_time)

    def _find(self, task_id: str) -> tuple[TaskScope, Task]:
        for scope in self._scopes():
            if task := scope.visible().get(task_id):
                return scope, task
        raise TaskError(f"Task {task_id[:80]!r} was not found.", "List the tasks to see their ids.")

    def _command(self, task_id: str, ability: str) -> CommandTask:
        task = self._find(task_id)[1]
        if not task.running:
            raise TaskError(f"Task {task_id} has already finished ({task.state.status}).")
        if not isinstance(task, CommandTask):
            raise TaskError(f"Only a command can {ability}; task {task_id} is a {task.state.type}.")
        return task
