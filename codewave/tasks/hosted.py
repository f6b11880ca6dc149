"""A task that runs inside the app: a subagent or a workflow."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from dataclasses import replace
from typing import Any

from codewave.base.redaction import StreamRedactor
from codewave.errors import CodeWaveError
from codewave.protocol.tasks import TaskOutput
from codewave.records import Stopper, now_ms
from codewave.tasks.keeper.files import MEND_SECONDS, TaskFiles
from codewave.tasks.store import Tails, TaskRecord
from codewave.tasks.task import Task

# Gives the answer, or raises a CodeWaveError whose text is the reason for failing.
Work = Callable[["HostedTask"], Coroutine[Any, Any, str]]


class HostedTask(Task):
    def __init__(
        self, record: TaskRecord, on_change: Callable[[Task], None], work: Work, secrets: Collection[str]
    ) -> None:
        super().__init__(record, on_change)
        self._files: TaskFiles | None = TaskFiles(record.task.output_path, record.log_limit, secrets)
        self._mending = asyncio.get_running_loop().call_later(MEND_SECONDS, self._mend)
        self.stopped_by: Stopper | None = None
        # The latest output of the step that runs. It shows under the log, and is not kept.
        self.live = ""
        self._redactor = StreamRedactor(secrets)
        self._files.save(record.model_dump())
        self._work: asyncio.Task[str] | None = asyncio.create_task(work(self), name=f"task {self.id}")
        self._work.add_done_callback(self._end)

    @property
    def tail(self) -> str:
        return self._tails().output

    def write(self, text: str) -> None:
        self._keep(self._redactor.feed(text.encode(errors="replace")))
        if self.on_progress and not self.background:
            self.on_progress(self.tail[-1000:])

    def change(self, **fields: object) -> None:
        self._update(self.record.with_task(**fields))

    def remember(self, *, answer: str | None = None, **job: object) -> None:
        """Stores what a resume needs, and an answer that holds even if the work then fails."""
        self._update(self.record.model_copy(update={"answer": answer, "job": {**self.record.job, **job}}))

    def stop(self, by: Stopper) -> None:
        if self.stopped_by is None and self._work and self._work.cancel():
            self.stopped_by = by

    async def output(self) -> TaskOutput:
        output = await super().output()
        return replace(output, text=output.text + self.live) if self.running else output

    async def tails(self) -> Tails:
        return self._tails()

    def let_go(self) -> None:
        """After its end: one last try to store it."""
        self._mend(patient=False)

    def _tails(self) -> Tails:
        return Tails.model_validate(self._files.tails) if self._files else self.record.tails

    def _keep(self, data: bytes) -> None:
        if self._files:
            self._files.write(data)

    def _mend(self, patient: bool = True) -> None:
        self._mending.cancel()
        if self._files is None:
            return
        if self.running:
            self._files.mend()
        elif self._files.finish(self.record.model_dump(), patient):
            self.record = self.record.model_copy(update={"tails": self._tails()})
            self._files = None
            return
        self._mending = asyncio.get_running_loop().call_later(MEND_SECONDS, self._mend)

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
        record = self.record.model_copy(update={"answer": answer, "tails": self._tails()})
        stopped_by = self.stopped_by if status == "killed" else None
        self._update(
            record.with_task(
                status=status, reason=reason, stopped_by=stopped_by, end_time=now_ms(), waiting_for=None
            )
        )

    def _update(self, record: TaskRecord) -> None:
        self.record = record
        if not record.task.running:
            self._mend()
        elif self._files:
            self._files.save(record.model_dump())
        super()._update(self.record)
