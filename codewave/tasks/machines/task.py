"""The app's side of a command on another machine."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

from codewave.base.concurrency import wait_at_most
from codewave.errors import TaskError
from codewave.records import Stopper, now_ms
from codewave.tasks.command import CommandTask
from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.machines.relays import Relays
from codewave.tasks.store import Tails, TaskRecord, read_record
from codewave.tasks.task import Task

# Esc waits the first of these for a stop to take effect, and any other stop the second.
_SECONDS_FOR_ESC, _SECONDS_FOR_A_STOP = 1.5, 6
_SECONDS_BETWEEN_TRIES, _TRIES_TO_START = 0.5, 3
_EARLY, _HELD_UP = ("connecting", "syncing"), ("syncing", "pending", "unreachable")


class StopPending(TaskError):
    """The stop is stored, and the task will end with a notice."""


class RemoteTask(CommandTask):
    """Once it `is_spared`, as when its conversation closes, a stop only lets its waiter go."""

    def __init__(
        self,
        record: TaskRecord,
        on_change: Callable[[Task], None],
        adopt: Callable[[TaskRecord], None] = lambda _record: None,
    ) -> None:
        """`adopt` gets the task of what it left running."""
        super().__init__(record, on_change, KeeperConnection())
        self._adopt = adopt
        self._printed = self._shown = ""
        self.is_spared = False

    @property
    def is_stopping(self) -> bool:
        return self.running and bool(self._stopped_by or (self.record.remote and self.record.remote.stop_by))

    def farewell(self) -> str:
        """For when its conversation closes while it runs."""
        if self.is_stopping:
            return f"The stop of task {self.id} on {self.state.machine} is pending. See codewave tasks list."
        return f"Task {self.id} goes on, on {self.state.machine}. To end it: codewave tasks stop {self.id}"

    async def started(self) -> None:
        """Returns once the machine has it, so that a refusal reaches the caller, or after a while."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_A_STOP):
                await self.changes.until(lambda: not self.running or self.state.machine_state not in _EARLY)

    def stop(self, by: Stopper) -> None:
        if self.is_spared:
            self.release()
        elif self.running:
            self._stopped_by = self._stopped_by or by
            self.link.send("stop", by=by)
            self.changes.announce()

    async def stopped(self, *, is_urgent: bool = False) -> None:
        def is_settled() -> bool:
            is_stored = self.record.remote and self.record.remote.stop_by
            return not self.is_stopping or bool(is_stored and self.state.machine_state == "unreachable")

        await wait_at_most(
            _SECONDS_FOR_ESC if is_urgent else _SECONDS_FOR_A_STOP, self.changes.until(is_settled)
        )
        self.release()

    async def stop_and_wait(self, by: Stopper) -> None:
        self.stop(by)
        await self.stopped()
        if self.running:
            raise StopPending(f"Task {self.id} has not ended yet. {self.state.machine_note or ''}".strip())

    async def run(
        self, relays: Relays, secrets: Collection[str], files: Awaitable[dict[str, object] | None]
    ) -> None:
        """Starts it, once the `files` to copy are known, and follows it."""
        sync = await self.prepared_by(files)
        for _ in range(_TRIES_TO_START):
            try:
                if self.running:
                    await self._join(relays, "start", secrets=list(secrets), sync=sync)
            except (OSError, TaskError) as error:
                self.fail_to_start(error)
            if not self.running or await self._stored():
                await self.take_over(relays, secrets)
                return
        self.fail_to_start("its relay process ended at once")

    async def take_over(self, relays: Relays, secrets: Collection[str], role: str = "own") -> None:
        """Follows it to its end, whatever becomes of relays."""
        while self.running:
            if (stored := await self._stored()) is None:
                reason = "Its record was removed, so it cannot be followed. It may still run there."
                stored = self.record.with_task(status="failed", reason=reason, end_time=now_ms())
            if not stored.task.running:
                await self._learn(stored)
                return
            before = self.record
            with contextlib.suppress(OSError, TaskError):
                await self._join(relays, role, secrets=list(secrets))
            if self.record is before:
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    async def _stored(self, task_id: str = "") -> TaskRecord | None:
        path = Path(self.record.stem).with_name(f"{task_id or self.id}.json")
        return await asyncio.to_thread(read_record, path)

    async def _learn(self, record: TaskRecord) -> None:
        is_handed_over = record.leftover_id and not record.task.running
        if is_handed_over and (leftover := await self._stored(record.leftover_id or "")):
            self._adopt(leftover)
        self._mirror(record)
        self._show_progress()

    def _show_progress(self) -> None:
        """Whoever waits for it sees why nothing comes."""
        shown, state = self._printed, self.state.machine_state
        if state in _HELD_UP:
            shown = f"{shown.rstrip()}\n[{state}: {self.state.machine_note}]".lstrip()
        if self.on_progress and self.running and not self.background and shown != self._shown:
            self._shown = shown
            self.on_progress(shown)

    async def _join(self, relays: Relays, role: str, **more: object) -> None:
        """Returns when the task or the connection ends."""
        link = self.link
        link.begin_with(role, record=self.record.model_dump(), **more)
        try:
            await relays.connect(link, self.record)
            async for message in link.messages():
                if "progress" in message:
                    self._printed = message["progress"]
                    self._show_progress()
                elif "tails" in message:
                    self._live_tails = Tails.model_validate(message["tails"])
                    self.changes.announce()
                elif "record" in message:
                    await self._learn(TaskRecord.model_validate(message["record"]))
                    if not self.running:
                        return
        finally:
            self.link = KeeperConnection()  # What the last relay may have missed waits for the next.
            if self._stopped_by:
                self.link.send("stop", by=self._stopped_by)
            if self.background:
                self.link.send("background")
            await link.close()
