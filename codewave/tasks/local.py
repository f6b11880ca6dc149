"""What the person may do with one conversation's background tasks."""

import asyncio
import contextlib
from pathlib import Path

from codewave.base.redaction import MARK
from codewave.errors import TaskError
from codewave.protocol.tasks import TaskOutput
from codewave.records import BackgroundTask
from codewave.tasks.command import CommandTask
from codewave.tasks.sampling import Sampler, with_samples
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.task import Task


class LocalTasks:
    def __init__(self, scope: TaskScope) -> None:
        self._scope, self._sampler = scope, Sampler()

    def current(self) -> list[BackgroundTask]:
        return [task.state for task in self._tasks()]

    async def measured(self) -> list[BackgroundTask]:
        """With ports, CPU and memory. The list is read after the measuring, so that it is never stale."""
        samples = await asyncio.to_thread(self._sampler.sample, [task.record for task in self._tasks()])
        return with_samples(self.current(), samples)

    async def output(self, task_id: str) -> TaskOutput:
        return await self._find(task_id).output()

    async def stop(self, task_id: str) -> None:
        await self._find(task_id).stop_and_wait("user")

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
        """`approved` says that the person asked for it. A deny rule and plan mode hold even then.

        For them, a running service is stopped first.
        """
        scope, task = self._scope, self._find(task_id)
        was = task.state
        if was.command is None:
            raise TaskError("Only a command can be run again.", "Ask the agent to resume this task.")
        if MARK in was.command:
            raise TaskError("The command held a key, which is not stored.", "Run it anew.")
        description = "" if was.leftover else was.description
        command = ShellCommand(
            was.command,
            description,
            True,
            was.service,
            was.keep,
            was.interactive,
            task.record.notify_on,
            task.record.unsandboxed,
            task.record.is_persons and approved,  # Else the rules judge its text, which no alias may change.
            was.machine or "",
        )
        folder, network = Path(task.record.folder), was.sandbox == "online"
        confinement = await scope.clear(
            command.text, folder, approved, network, command.unsandboxed, command.machine
        )
        if was.service and task.running and approved:  # Two would fight over its port.
            await task.stop_and_wait("user")
        if scope.is_closed:
            raise TaskError("Its session has closed meanwhile.", "Resume that first.")
        again = scope.start_cleared(command, folder, confinement)
        await again.started()
        return again.state

    def _tasks(self) -> list[Task]:
        tasks = (task for task in self._scope.visible().values() if task.background)
        return sorted(tasks, key=lambda task: task.state.start_time)

    def _find(self, task_id: str) -> Task:
        if task := self._scope.visible().get(task_id):
            return task
        raise TaskError(
            f"Task {task_id[:80]!r} was not found in this session.", "List the tasks to see their ids."
        )

    def _command(self, task_id: str, ability: str) -> CommandTask:
        task = self._find(task_id)
        if not task.running:
            raise TaskError(f"Task {task_id} has already finished ({task.state.status}).")
        if not isinstance(task, CommandTask):
            raise TaskError(f"Only a command can {ability}; task {task_id} is a {task.state.type}.")
        return task
