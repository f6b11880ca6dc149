"""A task that runs inside the app: a subagent or a workflow."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from codewave.errors import CodeWaveError
from codewave.records import Stopper, now_ms
from codewave.tasks.keeper.capped_log import CappedLog
from codewave.tasks.keeper.held import TAIL_BYTES
from codewave.tasks.keeper.record import RecordFile
from codewave.tasks.keeper.redaction import StreamRedactor
from codewave.tasks.store import Tails, TaskRecord
from codewave.tasks.task import Task

# Gives the answer, or raises a CodeWaveError whose text is the reason for failing.
Work = Callable[["HostedTask"], Coroutine[Any, Any, str]]


class HostedTask(Task):
    def __init__(
        self, record: TaskRecord, on_change: Callable[[Task], None], work: Work, secrets: Collection[str]
    ) -> None:
        super().__init__(record, on_change)
        self._file = RecordFile(record.stem)
        self._log = CappedLog(record.task.output_path, record.log_limit)
        self._tail = ""
        self._stopped_by: Stopper | None = None
        self._secrets, self._redactor = secrets, StreamRedactor(secrets)
        self._save(record)
        self._work: asyncio.Task[str] | None = asyncio.create_task(work(self), name=f"task {self.id}")
        self._work.add_done_callback(self._end)

    @property
    def stopped_by(self) -> Stopper | None:
        return self._stopped_by

    @property
    def tail(self) -> str:
        return self._tail

    def write(self, text: str) -> None:
        self._keep(self._redactor.feed(text.encode(errors="replace")))
        if self.on_progress and not self.background:
            self.on_progress(self._tail[-1000:])

    def change(self, **fields: object) -> None:
        self._update(self.record.with_task(**fields))

    def remember(self, *, answer: str | None = None, **job: object) -> None:
        """Stores what a resume needs, and an answer that holds even if the work then fails."""
        self._update(self.record.model_copy(update={"answer": answer, "job": {**self.record.job, **job}}))

    def stop(self, by: Stopper) -> None:
        if self._stopped_by is None and self._work and self._work.cancel():
            self._stopped_by = by

    async def tails(self) -> Tails:
        return Tails(output=self._tail)

    def _keep(self, data: bytes) -> None:
        self._log.write(data)
        self._tail = (self._tail + data.decode())[-TAIL_BYTES:]

    def _save(self, record: TaskRecord) -> None:
        self._file.write(record.model_dump(), self._secrets)

    def _end(self, work: "asyncio.Task[str]") -> None:
        self._work = None  # Its traceback would keep a subagent's whole history alive.
        answer, reason = self.record.answer, None
        if work.cancelled():
            status = "killed"
        elif (error := work.exception()) is None:
            status, answer = "completed", work.result()
        else:
            status = "failed"
            reason = str(error) if isinstance(error, CodeWaveError) else f"CodeWave failed: {error!r}."
            self.write(f"\nFailed: {reason}\n")
        self._keep(self._redactor.flush())
        self._log.close()
        record = self.record.model_copy(update={"answer": answer, "tails": Tails(output=self._tail)})
        stopped_by = self._stopped_by if status == "killed" else None
        self._update(
            record.with_task(
                status=status, reason=reason, stopped_by=stopped_by, end_time=now_ms(), waiting_for=None
            )
        )

    def _update(self, record: TaskRecord) -> None:
        self._save(record)
        if not record.task.running:
            self._file.close()
        super()._update(record)
