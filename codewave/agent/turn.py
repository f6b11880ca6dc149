"""One turn, as its engine sees it. All that an engine shows or records passes through here.

That is why cancelling is written once: a cancelled turn lets nothing through but closing results.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from codewave.agent.inbox import PendingPrompt
from codewave.agent.session import Session, unanswered_calls
from codewave.errors import Fault
from codewave.events import (
    CallProgress,
    CallStarted,
    Event,
    Listener,
    Outcome,
    ReleasableChanged,
    Retrying,
    TextDelta,
    TurnEnded,
)
from codewave.records import (
    Compacted,
    Context,
    Interruption,
    Record,
    Reply,
    SubagentUsage,
    ToolCall,
    ToolResult,
)


class Turn:
    def __init__(
        self, session: Session, listener: Listener, take_steering: Callable[[], list[PendingPrompt]]
    ) -> None:
        self.outcome: Outcome | None = None
        self.released = False
        self.prompts: list[PendingPrompt] = []
        self._session, self._listener, self._take_steering = session, listener, take_steering
        self._first_record = len(session.records)
        self._streamed: list[str] = []
        self.last_text = ""
        self._calls: dict[str, RunningCall] = {}
        self._releases: list[Callable[[], bool]] = []

    @property
    def history(self) -> Sequence[Record]:
        return self._session.records

    @property
    def session_id(self) -> str:
        return self._session.id

    def emit(self, event: Event) -> None:
        if self.outcome:
            return
        if isinstance(event, TextDelta):
            self._streamed.append(event.text)
        elif isinstance(event, Retrying):
            self._streamed.clear()
        self._listener(event)

    def join_steering(self) -> None:
        if not self.outcome:
            self.join(self._take_steering())

    def join(self, prompts: list[PendingPrompt]) -> None:
        self.prompts += prompts
        for prompt in prompts:
            self._session.append(prompt.message)

    def record_reply(self, reply: Reply) -> None:
        if not self.outcome:
            self._streamed.clear()
            self.last_text = reply.text
            self._session.append(reply)

    def record_context(self, context: Context) -> None:
        if not self.outcome:
            self._session.append(context)

    def record_usage(self, usage: SubagentUsage) -> None:
        if not self.outcome:
            self._session.append(usage)

    def record_compaction(self, compacted: Compacted) -> None:
        if not self.outcome:
            self._session.append(compacted)

    def begin(self, call: ToolCall) -> "RunningCall | None":
        """None once the turn is over or released: the call must not run, and its result will say so."""
        if self.outcome or self.released:
            return None
        running = self._calls[call.id] = RunningCall(self, call.id)
        self.emit(CallStarted(call))
        return running

    def finish(self, result: ToolResult) -> None:
        if (running := self._calls.pop(result.call_id, None)) is None:
            return
        text = result.text
        if self.outcome and not result.is_error:
            text = f"The turn was cancelled, but this call had already taken effect.\n{text}"
        self._session.append(result.model_copy(update={"text": text, "seconds": running.seconds}))

    def release(self) -> bool:
        """Sends all that the turn waits for to the background. The turn then ends."""
        if not sum(release() for release in list(self._releases)):
            return False
        self.released = True
        self._releases.clear()
        self._listener(ReleasableChanged(False))
        return True

    @contextlib.contextmanager
    def releasable(self, release: Callable[[], bool]) -> Iterator[None]:
        if self.released:  # a call that began beside the released ones, and only now comes to wait
            release()
            yield
            return
        if not self.outcome:
            self._releases.append(release)
        self.emit(ReleasableChanged(True))
        try:
            yield
        finally:
            if release in self._releases:
                self._releases.remove(release)
                self.emit(ReleasableChanged(bool(self._releases)))

    def complete(self) -> None:
        if not self.outcome:
            self.outcome = Outcome("backgrounded" if self.released else "completed", self.last_text)
            self.close_calls()
            self._settle(self.outcome)

    def interrupt(
        self, status: Literal["cancelled", "failed", "limit"], reason: str, fault: Fault | None = None
    ) -> None:
        if self.outcome:
            return
        partial = "".join(self._streamed)
        self.outcome = Outcome(status, partial or self.last_text, reason, fault)
        if self._releases:
            self._releases.clear()
            self._listener(ReleasableChanged(False))
        if partial.strip():
            self._session.append(Reply(text=partial, interrupted=True))
        self._session.append(Interruption(status=status, reason=reason))
        self._settle(self.outcome)

    def close_calls(self) -> None:
        """Gives each call that has no result a true one."""
        why = "the user sent the turn's work to the background" if self.released else "the turn was stopped"
        running, self._calls = self._calls, {}
        for call in unanswered_calls(self.history[self._first_record :]):
            if began := running.get(call.id):
                text = (
                    f"Interrupted: the turn was stopped before this call finished. {began.describe()}".strip()
                )
                result = ToolResult(call_id=call.id, text=text, status="interrupted", seconds=began.seconds)
            else:
                result = ToolResult(call_id=call.id, text=f"Not run: {why} first.", status="skipped")
            self._session.append(result)

    def _settle(self, outcome: Outcome) -> None:
        for prompt in self.prompts:
            if not prompt.outcome.done():
                prompt.outcome.set_result(outcome)
        self._listener(TurnEnded(outcome, tuple(prompt.id for prompt in self.prompts)))


class RunningCall:
    """The `Call` that a tool is given."""

    def __init__(self, turn: Turn, call_id: str) -> None:
        self.describe: Callable[[], str] = lambda: "It had not begun, or had changed nothing."
        self._turn, self._id = turn, call_id
        self._began = time.monotonic()
        self._paused_at: float | None = None

    @property
    def seconds(self) -> float:
        return round((self._paused_at or time.monotonic()) - self._began, 3)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The time that it waits for the person is no part of its duration."""
        if self._paused_at:  # Another of its questions is open.
            yield
            return
        self._paused_at = paused_at = time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - paused_at
            self._paused_at = None

    def progress(self, text: str) -> None:
        self._turn.emit(CallProgress(self._id, text))

    def if_interrupted(self, describe: Callable[[], str]) -> None:
        self.describe = describe

    def releasable(self, release: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return self._turn.releasable(release)
