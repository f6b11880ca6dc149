"""The one reader of an agent's inbox, and the one place where its status changes."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterable

from codewave.agent.inbox import Errand, Inbox, PendingPrompt
from codewave.agent.protocols import Admission, Engine
from codewave.agent.session import Session
from codewave.agent.turn import Turn
from codewave.base.concurrency import Changes
from codewave.errors import AgentDisposed, AgentTerminating, CodeWaveError, LimitReached
from codewave.events import (
    AgentStatus,
    Listener,
    Noticed,
    Outcome,
    PromptsReturned,
    QueueChanged,
    StatusChanged,
    Warned,
    new_id,
)
from codewave.records import Notice, Record, UserMessage

_ABANDONED_ENGINE_SECONDS = 1


class Worker:
    """A notice starts no turn if `parks` says so."""

    def __init__(
        self,
        session: Session,
        engine: Engine,
        listener: Listener,
        cancel_timeout: float,
        parks: Callable[[Notice], bool] = lambda _notice: False,
        admission: Admission | None = None,
    ) -> None:
        self._admission = admission
        self._admitting: set[asyncio.Task[None]] = set()
        self.session, self.engine = session, engine
        self.status: AgentStatus = "idle"
        self.changes = Changes()
        self.last_outcome: Outcome | None = None
        self._listener, self._cancel_timeout, self._parks = listener, cancel_timeout, parks
        self._inbox = Inbox()
        self._queue_shown = QueueChanged()
        self._noticed: set[tuple[str, str]] = set()
        self._turn: Turn | None = None
        self._step: asyncio.Task[None] | None = None
        self._abandoned: set[asyncio.Task[None]] = set()
        self._pauses = 0
        self._closing = False
        self._serving = asyncio.create_task(self._serve(), name=f"agent {session.id}")

    def submit(
        self, message: UserMessage, prompt_id: str = "", *, steer: bool = False, errand: Errand | None = None
    ) -> "asyncio.Future[Outcome]":
        """While a turn is stopping, a prompt with an id is held, since it can be shown and taken back."""
        self.refuse_if_closed()
        if self.status == "terminating" and not prompt_id:
            raise AgentTerminating
        prompt = PendingPrompt(
            prompt_id or new_id(), message, asyncio.get_running_loop().create_future(), errand
        )
        prompt.outcome.add_done_callback(self._withdraw)
        if self._admission and self._admission.are_due and not errand:
            prompt.is_admitted = False
            self._admitting.add(admitting := asyncio.create_task(self._admit(self._admission, prompt)))
            admitting.add_done_callback(self._admitting.discard)
            prompt.outcome.add_done_callback(lambda _outcome: admitting.cancel())
        (self._inbox.steering if steer and self.status == "running" else self._inbox.waking).append(prompt)
        self._show_queue()
        if self.status == "idle":
            self._set_status("running")
        return prompt.outcome

    def compact(self, instructions: str, prompt_id: str = "") -> "asyncio.Future[Outcome]":
        name = UserMessage(text=f"/compact {instructions}".strip())
        return self.submit(name, prompt_id, errand=lambda turn: self.engine.compact(turn, instructions))

    def take_back(self, prompt_id: str) -> bool:
        if prompt := self._inbox.find(prompt_id):
            self._give_back([prompt])
        return prompt is not None

    def refuse_if_closed(self) -> None:
        if self._closing:
            raise AgentDisposed

    def park(self, record: Record) -> None:
        """While no turn runs, the history itself is where a record waits for the next one."""
        self._inbox.parked.append(record)
        if self.status in ("idle", "disposed"):
            self._record_parked()
        elif not isinstance(record, Notice):  # after a crash, a notice is derived again
            self.session.hold(record)

    def hear(self, notices: Iterable[Notice], *, waking: bool = True) -> None:
        """Takes those of a task's notices that are new to this agent."""
        for notice in notices:
            if self._closing or notice.key in self._noticed or self.session.has_recorded(notice):
                continue
            self._noticed.add(notice.key)
            if waking:
                self._listener(Noticed(notice))
            quiet = self._parks(notice) or self.status == "terminating"
            if waking and not quiet and not self.session.has_heard(notice):
                self._inbox.waking.append(notice)
                if self.status == "idle":
                    self._set_status("running")
            else:
                self.park(notice)
        self.changes.announce()

    def release(self) -> bool:
        return self._turn is not None and self._turn.release()

    def cancel(self, reason: str) -> None:
        if self.status == "terminating":
            self._give_back(self._inbox.take_prompts())
        if self.status != "running":
            return
        self.status = "terminating"
        turn, step, queued = self._turn or self._new_turn(), self._step, self._inbox.take_prompts()
        self._inbox.park_notices()
        if turn.outcome and queued:  # it has just ended by itself; what was queued behind it has not begun
            turn = self._new_turn()
        turn.prompts += queued
        self._turn = self._turn or turn
        turn.interrupt("cancelled", reason)
        self._give_back(queued)
        self._listener(StatusChanged("terminating"))
        self.changes.announce()
        if step:
            step.cancel()

    def hold(self) -> Callable[[], None]:
        """Starts no turn until what it returns is called. What arrives waits in the inbox."""

        def release() -> None:
            self._pauses -= 1
            self.changes.announce()

        self._pauses += 1
        return release

    @contextlib.asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Cancels, and starts no turn meanwhile. What arrives waits in the inbox."""
        release = self.hold()
        try:
            self.cancel("cancelled")
            await self.changes.until(lambda: self.status != "terminating")
            yield
        finally:
            release()

    def close(self) -> None:
        """Cancels, and refuses all that comes afterwards."""
        self._closing = True
        self.cancel("disposed")
        self.changes.announce()

    async def exited(self) -> None:
        await self._serving
        await asyncio.gather(*self._admitting, return_exceptions=True)
        for step in self._abandoned:
            step.cancel()
        if self._abandoned:
            await asyncio.wait(self._abandoned, timeout=_ABANDONED_ENGINE_SECONDS)

    async def _serve(self) -> None:
        while self.status != "disposed":
            await self.changes.until(self._has_work)
            self._inbox.drop_withdrawn()
            if self.status == "running" and self._inbox.waking and not self._inbox.is_held_up:
                await self._run_turn()
            self._end_turn()

    def _has_work(self) -> bool:
        may_run = self.status == "running" and not self._pauses and not self._inbox.is_held_up
        return self._closing or self.status == "terminating" or may_run

    async def _admit(self, admission: Admission, prompt: PendingPrompt) -> None:
        """A prompt that is refused has a turn that fails, and so stays out of the history."""
        try:
            prompt.message = await admission.admit(prompt.message, self.park)
        except Exception as error:  # noqa: BLE001 - the turn reports it
            prompt.errand = functools.partial(_fail, error)
        prompt.is_admitted = True
        self.changes.announce()

    def _new_turn(self) -> Turn:
        return Turn(self.session, self._listener, self._take_steering)

    async def _run_turn(self) -> None:
        turn = self._turn = self._new_turn()
        items = self._inbox.take_for_turn()
        # Known to the turn before any listener runs, since a listener may cancel.
        turn.prompts = [item for item in items if isinstance(item, PendingPrompt)]
        self._show_queue()
        self._record_parked()
        errand = turn.prompts[0].errand if turn.prompts else None
        for item in () if errand else items:
            self.session.append(item.message if isinstance(item, PendingPrompt) else item)
        if turn.outcome:
            return
        step = self._step = asyncio.create_task((errand or self.engine.run_turn)(turn), name="engine")
        step.add_done_callback(functools.partial(self._conclude, turn))
        await self.changes.until(lambda: turn.outcome)
        if not step.done() and (await asyncio.wait([step], timeout=self._cancel_timeout))[1]:
            self._abandoned.add(step)
            step.cancel()
            self._listener(
                Warned(f"The turn did not stop within {self._cancel_timeout:g} s and was left behind.")
            )
        turn.close_calls()

    def _conclude(self, turn: Turn, step: "asyncio.Task[None]") -> None:
        self._abandoned.discard(step)
        # The worker wakes first, so that whoever awaits the outcome finds the turn over.
        self.changes.announce()
        if step.cancelled():
            turn.interrupt("cancelled", "cancelled")
        elif (error := step.exception()) is None:
            turn.complete()
        elif isinstance(error, CodeWaveError):
            turn.interrupt("limit" if isinstance(error, LimitReached) else "failed", str(error), error.fault)
        else:
            turn.interrupt("failed", f"CodeWave failed: {error!r}.")

    def _end_turn(self) -> None:
        if self._turn:
            self.last_outcome = outcome = self._turn.outcome
            if outcome and outcome.status in ("failed", "limit"):  # the next turn would only fail too
                self._inbox.park_notices()
        self._turn = self._step = None
        self._inbox.park_notices(self.session.has_heard)
        self._record_parked()
        self._inbox.drop_withdrawn()
        self._inbox.promote_steering()
        self._set_status("disposed" if self._closing else "running" if self._inbox.waking else "idle")

    def _record_parked(self) -> None:
        while parked := self._inbox.take_parked():
            for record in parked:
                if isinstance(record, Notice) and self.session.has_heard(record):
                    record = record.model_copy(update={"already_heard": True})
                self.session.append(record)

    def _take_steering(self) -> list[PendingPrompt]:
        self._inbox.drop_withdrawn()
        steering = self._inbox.take_steering()
        asyncio.get_running_loop().call_soon(self._show_queue)
        return steering

    def _give_back(self, prompts: list[PendingPrompt]) -> None:
        for prompt in prompts:
            prompt.outcome.cancel()  # One that a cancelled turn has settled keeps that outcome.
        self._inbox.drop_withdrawn()
        self._show_queue()
        if prompts:
            self._listener(PromptsReturned(tuple(prompt.queued for prompt in prompts)))

    def _withdraw(self, outcome: "asyncio.Future[Outcome]") -> None:
        if outcome.cancelled():
            self._inbox.drop_withdrawn()
            self._show_queue()
            self.changes.announce()

    def _show_queue(self) -> None:
        if (queue := self._inbox.queue()) != self._queue_shown:
            self._queue_shown = queue
            self._listener(queue)

    def _set_status(self, status: AgentStatus) -> None:
        if status != self.status:
            self.status = status
            self.changes.announce()
            self._listener(StatusChanged(status))


async def _fail(error: Exception, _turn: Turn) -> None:
    raise error
