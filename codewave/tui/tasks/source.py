"""The tasks of all the conversations that the screen is attached to."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from codewave.errors import CodeWaveError, TaskError
from codewave.protocol import requests
from codewave.protocol.client import Client
from codewave.protocol.tasks import SAMPLE_SECONDS, TaskOutput
from codewave.records import BackgroundTask
from codewave.tui.conversations import Conversations

_MEASURED = ("ports", "cpu_percent", "memory_bytes")


class AttachedTasks:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations

    async def watch(self) -> AsyncIterator[Sequence[BackgroundTask]]:
        samples, due = dict[str, dict[str, Any]](), 0.0
        while True:
            shown = self._conversations.tasks
            yield [task.model_copy(update=samples.get(task.id)) if task.running else task for task in shown]
            owners = {self._owner(t.id) for t in self._conversations.tasks if t.running and t.type == "shell"}
            try:
                async with asyncio.timeout(due - time.monotonic() if owners else None):
                    await self._differs_from(shown)
            except TimeoutError:
                for client in owners:
                    with contextlib.suppress(CodeWaveError):  # The list goes on without its figures.
                        for task in await client.request(requests.MeasureTasks()):
                            samples[task.id] = {name: getattr(task, name) for name in _MEASURED}
                due = time.monotonic() + SAMPLE_SECONDS

    async def output(self, task_id: str) -> TaskOutput:
        return await self._owner(task_id).request(requests.GetTaskOutput(task_id))

    async def stop(self, task_id: str) -> None:
        await self._owner(task_id).request(requests.StopTask(task_id))

    async def set_keep(self, task_id: str, keep: bool) -> None:
        await self._owner(task_id).request(requests.KeepTask(task_id, keep))

    async def send_input(self, task_id: str, text: str) -> None:
        await self._owner(task_id).request(requests.TypeToTask(task_id, text))

    async def run_again(self, task_id: str) -> BackgroundTask:
        return await self._owner(task_id).request(requests.RunTaskAgain(task_id))

    async def _differs_from(self, shown: list[BackgroundTask]) -> None:
        await self._conversations.task_changes.until(lambda: self._conversations.tasks != shown)

    def _owner(self, task_id: str) -> Client:
        for client in self._conversations.attached:
            if task_id in client.snapshot.tasks_by_id:
                return client
        raise TaskError(f"The conversation of task {task_id} has closed.", "Resume that first.")
