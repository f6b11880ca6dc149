"""One folder's tasks, across all sessions and processes, as a `TaskSource`."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable, Sequence
from typing import Any
from urllib.parse import quote

from codewave.base.locks import is_held
from codewave.config import Folders
from codewave.errors import TaskError
from codewave.host.alarm import Alarm
from codewave.host.client import PATIENCE_SECONDS, find_sessions, post
from codewave.host.index import TaskIndex
from codewave.host.registry import App
from codewave.protocol.task_report import task_report
from codewave.protocol.tasks import SAMPLE_SECONDS, TaskOutput
from codewave.records import BackgroundTask
from codewave.tasks.command import CommandTask
from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.machines.relays import Relays
from codewave.tasks.machines.task import RemoteTask
from codewave.tasks.sampling import Sampler, Samples, with_samples
from codewave.tasks.store import Tails, TaskRecord
from codewave.tasks.survivors import stop_lost, wake
from codewave.tasks.task import output_of

# A flood of changes must leave time for keys.
_REST_SECONDS = 0.1
_SECONDS_BETWEEN_REVIVALS = 1
# A keeper gives up on processes that will not die after 5 s.
_SECONDS_FOR_A_VISIT = 8


class FolderTasks:
    """Wherever a method takes an id, a unique prefix is enough."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._index = TaskIndex(folders.sessions)
        self._looking = asyncio.Lock()

    async def find(self, task_id: str) -> TaskRecord:
        return await asyncio.to_thread(self._index.find, task_id)

    async def watch(self, *, slowing: bool = False) -> AsyncGenerator[Sequence[BackgroundTask], None]:
        """Nothing announces a new port. If `slowing`, samples grow ever rarer until a record changes."""
        sampler, samples, sampled_at, pause = Sampler(), Samples(), -SAMPLE_SECONDS, SAMPLE_SECONDS
        shown = None
        async with Alarm(self._folders.sessions) as alarm:
            while True:
                async with self._looking:
                    records = await asyncio.to_thread(self._index.records, alarm.watch_folder)
                    if shown and records != shown[0]:
                        pause = SAMPLE_SECONDS
                    if time.monotonic() >= sampled_at + pause:
                        samples = await asyncio.to_thread(sampler.sample, records)
                        sampled_at, pause = time.monotonic(), pause * (2 if slowing else 1)
                await self.revive(records)
                if shown != (records, samples):
                    shown = (records, samples)
                    yield with_samples((record.task for record in records), samples)
                await asyncio.sleep(_REST_SECONDS)
                await self._sleep(alarm, sampled_at + pause)

    async def _sleep(self, alarm: Alarm, next_sample: float) -> None:
        limits: list[float] = []
        for record in self._index.running():
            if is_held(record.stem):
                alarm.watch_holder(record.stem)
            elif record.remote:
                limits.append(_SECONDS_BETWEEN_REVIVALS)
            else:  # It has ended since the look.
                limits.append(0)
            if record.background and record.keeper_pid and not record.remote:
                limits.append(next_sample - time.monotonic())
        await alarm.wait(min(limits, default=None))

    async def revive(self, records: Iterable[TaskRecord], patience: float = 0) -> None:
        """Starts relays for the tasks that lack one, and waits that long for their news."""

        async def look_at(record: TaskRecord) -> None:
            with contextlib.suppress(TaskError):
                async with self._visiting(record) as task:
                    await asyncio.wait_for(
                        task.changes.until(lambda: task.state.machine_state != "connecting"), patience
                    )

        running = (record for record in records if record.remote and record.task.running)
        await asyncio.gather(*(look_at(record) for record in running if not is_held(record.stem)))

    async def output(self, task_id: str) -> TaskOutput:
        record = await self.find(task_id)
        return await output_of(record, await self.tails(record))

    async def report(self, task_id: str) -> dict[str, Any]:
        """The status is read first, so a report of an end has the task's last words."""
        record = await self.find(task_id)
        return task_report(record.task, await output_of(record, await self.tails(record)))

    async def tails(self, record: TaskRecord) -> Tails:
        if record.task.running and record.task.type == "shell":
            with contextlib.suppress(TaskError):  # the log can be read without the keeper
                async with self._visiting(record) as task:
                    return await task.tails()
        return record.tails

    async def stop(self, task_id: str) -> None:
        record = await self.find(task_id)
        if not record.task.running:
            await asyncio.to_thread(stop_lost, record, "user")
            return None
        if record.task.type != "shell":
            await self._ask_app(record, "stop")
            return None
        if record.remote:
            async with self._visiting(record) as task:
                return await task.stop_and_wait("user")
        wake(record.keeper_pid)  # It holds the record's lock, so the id is still its own.
        try:
            async with self._visiting(record) as task:
                task.stop("user")
                await task.ended()
        except KeeperUnreachable:
            if (await self.find(record.task.id)).task.running:
                if not await self._app_of(record):
                    raise
                await self._ask_app(record, "stop")

    async def set_keep(self, task_id: str, keep: bool) -> None:
        record = await self._running_command(task_id, "outlive the app")
        if not keep and not await self._app_of(record):
            raise TaskError(f"Task {record.task.id} has outlived its app already.", "Stop it to end it.")
        async with self._visiting(record) as task:
            await task.set_keep(keep)

    async def send_input(self, task_id: str, text: str) -> None:
        async with self._visiting(await self._running_command(task_id, "take input")) as task:
            await task.type(text)

    async def run_again(self, task_id: str) -> BackgroundTask:
        answer = await self._ask_app(await self.find(task_id), "again")
        async with self._looking:  # so that no list from before the start is shown after it
            return BackgroundTask.model_validate(answer["task"])

    async def check_holder(self, record: TaskRecord) -> None:
        """Raises if a task cannot get on, because the process that holds it is hung."""
        if not record.task.running:
            return
        if record.task.type == "shell":
            with contextlib.suppress(KeeperUnreachable):
                async with self._visiting(record):
                    pass
        else:
            await self._app_of(record)

    @contextlib.asynccontextmanager
    async def _visiting(self, record: TaskRecord) -> AsyncIterator[CommandTask]:
        def secrets() -> Collection[str]:
            from codewave.host.known_secrets import known_secrets

            return known_secrets(self._folders)

        async with _visiting(record, await asyncio.to_thread(secrets) if record.remote else ()) as task:
            yield task

    async def _running_command(self, task_id: str, ability: str) -> TaskRecord:
        task = (record := await self.find(task_id)).task
        if not task.running:
            raise TaskError(f"Task {task.id} has already finished ({task.status}).")
        if task.type != "shell":
            raise TaskError(f"Only a command can {ability}; task {task.id} is a {task.type}.")
        return record

    async def _app_of(self, record: TaskRecord) -> App | None:
        session_id = record.task.session_id
        return (await find_sessions(self._folders.state, session_id)).get(session_id)

    async def _ask_app(self, record: TaskRecord, verb: str) -> dict[str, Any]:
        task = record.task
        if app := await self._app_of(record):
            return await post(app, f"/tasks/{quote(task.id, safe='')}/{verb}")
        if task.running and task.type != "shell":
            raise TaskError(f"The program that runs task {task.id} has no control socket.", "Stop it there.")
        raise TaskError(
            f"No running CodeWave has the session of task {task.id} open.",
            f"Open it with codewave --resume {task.session_id}.",
        )


class KeeperUnreachable(TaskError):
    """Its socket is gone: the command has just ended, or the temporary folder was cleaned."""


@contextlib.asynccontextmanager
async def _visiting(record: TaskRecord, secrets: Collection[str]) -> AsyncIterator[CommandTask]:
    """Gives the task once its keeper has spoken, so that no order is left for a suspended one to find.

    The command's fate never hangs on a visitor's connection.
    """
    keeper, relays = (
        f"The keeper of task {record.task.id} (process {record.keeper_pid})",
        Relays(os.environ.copy),
    )
    task: CommandTask
    if record.remote:
        task = RemoteTask(record, lambda _task: None)
        following = asyncio.create_task(task.take_over(relays, secrets, "visit"))
    else:
        task = CommandTask(record, lambda _task: None, KeeperConnection())
        try:
            await task.link.connect(record.socket)
        except OSError as error:
            raise KeeperUnreachable(
                f"{keeper} cannot be reached at {record.socket}: {error.strerror or error}.",
                f"Use /tasks in codewave --resume {record.task.session_id}.",
            ) from None
        following = asyncio.create_task(task.follow(lambda _leftover: None))
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await task.changes.until(lambda: task.record is not record)
        async with asyncio.timeout(_SECONDS_FOR_A_VISIT):
            yield task
    except TimeoutError:
        raise TaskError(
            f"{keeper} does not answer.", f"If it is suspended, wake it with kill -CONT {record.keeper_pid}."
        ) from None
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)
        await task.link.close()
        await relays.close()
