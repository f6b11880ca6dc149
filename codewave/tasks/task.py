"""What every supervised task has in common."""

import asyncio
import contextlib
from collections.abc import Callable

from codewave.base.concurrency import Changes, despite_cancel
from codewave.base.text import last_lines, plain
from codewave.files.logs import read_excerpt, read_head, read_tail
from codewave.protocol.tasks import TaskOutput
from codewave.records import ENDED, BackgroundTask, Notice, Stopper
from codewave.tasks.store import Tails, TaskRecord
from codewave.tasks.survivors import stop_lost

MAX_ANSWER_CHARACTERS = 20_000

_NOT_STORED = "[… output is cut here: its log could not be stored whole, as on a full disk …]"
_NOT_UTF_8 = (
    "[This output is not all UTF-8, and � stands for the other bytes. "
    "Pipe it through iconv -f ENCODING, or use Read, which finds a file's encoding.]"
)

# How much of its output a model is given.
OUTPUT_CHARACTERS, OUTPUT_SO_FAR_CHARACTERS = 30_000, 8_000


class Task:
    """By itself, a task that has ended. A running one is a `CommandTask` or a `HostedTask`.

    Releasing and ending both happen without an `await`, so a task's end goes either to its waiter
    or into a notice, never to both.
    """

    def __init__(self, record: TaskRecord, on_change: "Callable[[Task], None]") -> None:
        self.record = record
        self.changes = Changes()
        self.on_progress: Callable[[str], None] | None = None
        self._on_change = on_change

    @property
    def id(self) -> str:
        return self.record.task.id

    @property
    def state(self) -> BackgroundTask:
        return self.record.task

    @property
    def running(self) -> bool:
        return self.state.running

    @property
    def background(self) -> bool:
        return self.record.background

    def release(self) -> bool:
        """Lets the waiter go, and makes this a background task. False if it was too late."""
        if self.background or not self.running:
            return False
        self._update(self.record.model_copy(update={"background": True}))
        return True

    def stop(self, by: Stopper) -> None:
        """Only asks; `ended` tells when it is over."""

    async def stop_and_wait(self, by: Stopper) -> None:
        """Also ends what a lost command left running."""
        self.stop(by)
        await self.ended()
        if self.state.is_lost_command:
            self._update(await asyncio.to_thread(stop_lost, self.record, by))

    async def ended(self) -> None:
        await self.changes.until(lambda: not self.running)

    async def stopped(self, *, is_urgent: bool = False) -> None:
        """Returns once a stop has run its course: it has ended, or else ends later, in the background."""
        await self.ended()

    async def attend(self, timeout: float | None = None) -> None:
        """Waits until it ends, is released or the time is up. A cancelled wait stops it first."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self.changes.until(lambda: self.background or not self.running)
        except asyncio.CancelledError:
            if not self.background:
                self.stop("user")
                await despite_cancel(self.stopped(is_urgent=True))
            raise

    async def tails(self) -> Tails:
        return self.record.tails

    async def output(self) -> TaskOutput:
        return await output_of(self.record, await self.tails())

    async def excerpt(self, size: int) -> tuple[str, bool]:
        """Its output as plain text, cut in the middle to about `size`, and whether that is all of it."""
        text, whole = await self._excerpt(tails := await self.tails(), size)
        return _with_encoding_note(text, tails), whole

    async def _excerpt(self, tails: Tails, size: int) -> tuple[str, bool]:
        path, head = self.state.output_path, ""
        with contextlib.suppress(OSError):
            if not tails.unlogged:
                text, whole = await asyncio.to_thread(read_excerpt, path, size)
                if text:
                    return text, whole
            elif tails.cut:
                head = await asyncio.to_thread(read_head, path, size // 3)
        tail = plain(tails.output)
        if not tails.cut and len(tail) <= size:
            return tail, True
        return f"{head}\n{_NOT_STORED}\n{tail[size // 3 - size :]}".lstrip("\n"), False

    def notices(self) -> list[Notice]:
        """All the news of this task so far. Its owner works out which it has not heard."""
        if not self.background or self.state.leftover:
            return []
        alive = self.state.model_copy(update={"status": "running", "end_time": None, "exit_code": None})
        notices = [Notice(task=alive, event=news.event, detail=news.detail) for news in self.record.news]
        return notices if self.running else [*notices, self._notice_of_end()]

    def sandbox_note(self) -> str:
        """What the model must know of the sandbox to read its outcome."""
        return ""

    def heard(self) -> tuple[tuple[str, str], ...]:
        """The news that a report on its present state makes needless."""
        return tuple(notice.key for notice in self.notices())

    def _notice_of_end(self) -> Notice:
        record = self.record
        if record.answer is None:
            detail = _with_encoding_note(last_lines(plain(record.tails.output), 20, 2000), record.tails)
        else:
            detail = bounded_answer(record)
        if record.leftover_id:
            detail += f"\n[It left processes running, as task {record.leftover_id}.]"
        if note := self.sandbox_note():
            detail += f"\n{note}"
        trouble = plain(record.tails.stderr or record.tails.output) if self.state.exit_code else ""
        error_tail = last_lines(trouble, 3, 400) if self.state.status == "failed" else ""
        return Notice(task=self.state, event=ENDED, detail=detail, error_tail=error_tail or self._failure())

    def _failure(self) -> str:
        return (self.state.reason or "") if self.state.status == "failed" else ""

    def _update(self, record: TaskRecord) -> None:
        self.record = record
        self.changes.announce()
        self._on_change(self)


def bounded_answer(record: TaskRecord) -> str:
    answer = record.answer or ""
    if len(answer) <= MAX_ANSWER_CHARACTERS:
        return answer
    return f"{answer[:MAX_ANSWER_CHARACTERS]}\n[… cut here; the rest is in {record.task.output_path}]"


async def output_of(record: TaskRecord, tails: Tails) -> TaskOutput:
    answer = None if record.answer is None else bounded_answer(record)
    if answer is not None and record.task.type == "workflow":  # its answer lists its steps
        return TaskOutput(answer, answer)
    text = ""
    if not tails.unlogged:
        with contextlib.suppress(OSError):
            text = await asyncio.to_thread(read_tail, record.task.output_path)
    text = text or (f"{_NOT_STORED}\n{tails.output}" if tails.cut else tails.output)
    if record.task.type == "shell":
        return TaskOutput(text, tails.stdout, tails.stderr)
    if answer and (record.answer or "").strip()[-100:] not in text:
        text += answer
    return TaskOutput(text, text if answer is None else answer)


async def result_of(record: TaskRecord, tails: Tails) -> str:
    """What another agent gets: the answer alone, or else the latest output."""
    if record.answer is not None:
        return bounded_answer(record)
    return _with_encoding_note((await output_of(record, tails)).text, tails)


def _with_encoding_note(text: str, tails: Tails) -> str:
    return text.removesuffix("\n") + f"\n{_NOT_UTF_8}" if tails.garbled and "�" in text else text


def reach_of_ports(task: Task) -> str:
    if task.state.sandbox != "offline":
        return ""
    return (
        "Its ports are on the sandbox's own loopback, which only your sandboxed commands without network "
        "share. For the user's browser or WebFetch to reach it, start it with network: true."
    )


def whereabouts(task: Task) -> str:
    state = task.state
    there = " ".join(
        filter(None, [state.machine, state.machine_state and f"({state.machine_state})", state.machine_note])
    )
    return f"task_id: {task.id}\noutput_path: {state.output_path}" + f"\nmachine: {there}" * bool(there)
