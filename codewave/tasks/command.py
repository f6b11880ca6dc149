"""The app's side of a command that a keeper holds."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.base.confinement import Confinement
from codewave.base.locks import is_held
from codewave.base.text import plain
from codewave.errors import TaskError
from codewave.records import Stopper, now_ms
from codewave.tasks.keeper.files import TAIL_BYTES
from codewave.tasks.keeper.held import ANSWER_SECONDS
from codewave.tasks.keeper.state import Changed
from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.store import MAIN, Tails, TaskRecord, read_record, save_unheld
from codewave.tasks.survivors import as_stopped, end_processes, wake
from codewave.tasks.task import Task

_PATIENCE_SECONDS = 2
_LOCK_POLL_SECONDS = 0.1
# A sound keeper has sent SIGKILL by the first of these, and answers within the second.
_SECONDS_TO_STOP, _SECONDS_TO_ANSWER = 1.3, 0.7

# By then, a prompt that answers typed input has been seen.
INPUT_SETTLES_SECONDS = ANSWER_SECONDS + 0.3

_HIDDEN_NAMED = 5

T = TypeVar("T")

# From output and confinement: a sentence, if the sandbox may have caused that failure.
Explain = Callable[[str, Confinement], str]


class CommandTask(Task):
    def __init__(self, record: TaskRecord, on_change: Callable[[Task], None], link: KeeperConnection) -> None:
        super().__init__(record, on_change)
        self.link = link
        self.confinement: Confinement | None = None
        self.explain: Explain | None = None
        self.final_shell: Changed | None = None
        self.unfinished_input = ""
        self._live_tails: Tails | None = None
        self._unreachable = False
        self._stopped_by: Stopper | None = None
        self._enforcing: asyncio.Task[None] | None = None

    async def started(self) -> None:
        """Returns once its log exists, or it has failed to start."""
        await self.changes.until(lambda: self.record.keeper_pid or not self.running)

    def release(self) -> bool:
        if released := super().release():
            self.link.send("background")
        return released

    def stop(self, by: Stopper) -> None:
        if not self.running:
            return
        self._order("stop", by=by)
        if self._stopped_by is None:
            self._stopped_by = by
            self.changes.announce()
            self._enforcing = asyncio.create_task(self._enforce_stop(), name=f"enforce the stop of {self.id}")
        # The held lock proves that the id is still the keeper's.
        if self._unreachable and self.record.keeper_pid and is_held(self.record.stem):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.record.keeper_pid, signal.SIGTERM)

    async def set_keep(self, keep: bool) -> None:
        self._require_running()
        if self.record.owner != MAIN:
            raise TaskError(
                f"Task {self.id} belongs to a subagent, and ends with it.", "Run it again to keep it."
            )
        self._order("keep", keep=keep)
        await self._answered(lambda: self.state.keep == keep)

    async def type(self, text: str) -> None:
        self._require_running()
        if not self.state.interactive:
            raise TaskError(f"Task {self.id} takes no input.", "Start the command with interactive: true.")
        inputs = self.record.inputs
        self._order("input", text=text)
        # Enter and Ctrl-C end a line. Ctrl-D hands over what there is of it.
        typed = self.unfinished_input + re.sub(r"[\0\x04]", "", text)
        self.unfinished_input = re.split(r"[\r\n\x03]", typed)[-1]
        await self._answered(lambda: self.record.inputs > inputs)

    async def tails(self) -> Tails:
        if self.running and self.link.connected and not self._unreachable:
            with contextlib.suppress(TaskError):
                await self._fetch_tails(_PATIENCE_SECONDS)
        return self._live_tails if self.running and self._live_tails else self.record.tails

    async def _excerpt(self, tails: Tails, size: int) -> tuple[str, bool]:
        # A short tail is the whole output. A thread that reads the log would wait behind the screen.
        output, cut = tails.output, tails.cut
        if self.state.exit_code is not None and not cut and len(output.encode()) < min(size, TAIL_BYTES):
            return plain(output), True
        return await super()._excerpt(tails, size)

    def sandbox_note(self) -> str:
        if not (confinement := self.confinement) or self.running:
            return ""
        notes = []
        if hidden := confinement.hidden:
            more = f" and {len(hidden) - _HIDDEN_NAMED} more" if len(hidden) > _HIDDEN_NAMED else ""
            notes.append(f"The sandbox hid from it: {', '.join(hidden[:_HIDDEN_NAMED])}{more}.")
        if self.explain and self.state.status == "failed" and self.state.exit_code:
            tails = self.record.tails
            notes.append(self.explain(plain(f"{tails.stderr}\n{tails.stdout}"), confinement))
        return "\n".join(f"[{note}]" for note in notes if note)

    async def follow(self, adopt: Callable[[TaskRecord], None]) -> None:
        """Mirrors the keeper until this task ends. `adopt` gets the task of what it left running."""
        try:
            await self._follow(adopt)
        finally:
            if self._enforcing:
                self._enforcing.cancel()
                await asyncio.wait([self._enforcing])

    async def _follow(self, adopt: Callable[[TaskRecord], None]) -> None:
        async for message in self.link.messages():
            if "progress" in message and self.on_progress:
                self.on_progress(message["progress"])
            elif "tails" in message:
                self._live_tails = Tails.model_validate(message["tails"])
                self.changes.announce()
            elif "record" in message:
                record = TaskRecord.model_validate(message["record"])
                if record.task.id != self.id:  # it ended just before this process connected
                    adopt(record)
                    break
                self.final_shell = message.get("shell")
                if message.get("successor"):
                    adopt(TaskRecord.model_validate(message["successor"]))
                self._mirror(record)
                if not self.running:
                    return
        await self._learn_end_from_disk()

    async def prepared_by(self, preparing: Awaitable[T]) -> T | None:
        """Waits ahead of the start. A stop meanwhile ends the task at once, and gives None."""
        work = asyncio.ensure_future(preparing)
        work.add_done_callback(lambda _: self.changes.announce())
        try:
            await self.changes.until(lambda: work.done() or self._stopped_by)
            if not self._stopped_by:
                return work.result()
            self._update(
                self.record.with_task(status="killed", stopped_by=self._stopped_by, end_time=now_ms())
            )
            return None
        finally:
            pending = [work, *([self._enforcing] if self._enforcing and not self.running else [])]
            for each in pending:
                each.cancel()
            await despite_cancel(asyncio.wait(pending))

    def fail_to_start(self, cause: object) -> None:
        reason = f"It could not be started: {cause}."
        self._update(self.record.with_task(status="failed", reason=reason, end_time=now_ms()))

    async def _learn_end_from_disk(self) -> None:
        self._unreachable = True
        path = Path(f"{self.record.stem}.json")
        # A keeper whose socket is gone gives no event to wait for.
        while (record := await asyncio.to_thread(read_record, path)) and record.task.running:  # noqa: ASYNC110
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        if record is None and not self.record.keeper_pid:
            self.fail_to_start("no keeper process could be made")
            return
        record = record or self.record.lost()
        if record.task.is_lost_command and (self._stopped_by or not record.task.keep):
            await asyncio.to_thread(end_processes, self.record, grace=0)
            if self._stopped_by:
                await asyncio.to_thread(save_unheld, record := as_stopped(record, self._stopped_by))
        self._mirror(record)

    def _order(self, do: str, **fields: object) -> None:
        self.link.send(do, **fields)
        if self.link.connected and not self._unreachable:
            wake(self.record.keeper_pid)

    async def _enforce_stop(self) -> None:
        """Kills a keeper that hangs. Its death ends `follow`, which records the stop."""
        while self.running and not self._unreachable:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.ended(), _SECONDS_TO_STOP)
            try:
                await self._fetch_tails(_SECONDS_TO_ANSWER)
            except TaskError:
                # The open connection proves that the id is still the keeper's.
                if self.link.connected and not self._unreachable and self.record.keeper_pid:
                    await asyncio.to_thread(end_processes, self.record, 0, self.record.keeper_pid)

    async def _fetch_tails(self, patience: float) -> None:
        earlier = self._live_tails
        self.link.send("tails")
        await self._answered(lambda: self._live_tails is not earlier, patience)

    def _mirror(self, record: TaskRecord) -> None:
        if self.background and not record.background:
            record = record.model_copy(update={"background": True})
            # The keeper ended before it heard of the release.
            if not record.task.running and not is_held(record.stem):
                save_unheld(record)
        if record.background and not record.task.running:  # it stays in the list, and nothing carries over
            self.final_shell = self._live_tails = None
        self._update(record)

    def _require_running(self) -> None:
        if not self.running:
            raise TaskError(f"Task {self.id} has already finished ({self.state.status}).")

    async def _answered(self, condition: Callable[[], bool], patience: float = _PATIENCE_SECONDS) -> None:
        try:
            async with asyncio.timeout(patience):
                await self.changes.until(lambda: condition() or not self.running)
        except TimeoutError:
            raise TaskError(f"The keeper of task {self.id} does not answer.", "Try again.") from None
