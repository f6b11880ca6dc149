"""What waits for an agent's worker."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from codewave.base.values import dataclass
from codewave.events import Outcome, QueueChanged, Queued
from codewave.records import Notice, Record, UserMessage

if TYPE_CHECKING:
    from codewave.agent.turn import Turn

Errand = Callable[["Turn"], Coroutine[Any, Any, None]]


@dataclass(eq=False)
class PendingPrompt:
    """With an `errand`, such as a compaction, that runs instead of the engine; the message only names it.

    Until it `is_admitted`, it and those behind it wait.
    """

    id: str
    message: UserMessage
    outcome: "asyncio.Future[Outcome]"
    errand: "Errand | None" = None
    is_admitted: bool = True

    @property
    def queued(self) -> Queued:
        return Queued(self.id, self.message.text)


class Inbox:
    """Waking items start a turn, in order. Steering joins the running one. Parked ones go with the next."""

    def __init__(self) -> None:
        self.waking: deque[PendingPrompt | Notice] = deque()
        self.steering: list[PendingPrompt] = []
        self.parked: list[Record] = []

    def queue(self) -> QueueChanged:
        prompts = (item.queued for item in self.waking if isinstance(item, PendingPrompt))
        return QueueChanged(tuple(prompts), tuple(prompt.queued for prompt in self.steering))

    def find(self, prompt_id: str) -> PendingPrompt | None:
        waiting = (item for item in (*self.steering, *self.waking) if isinstance(item, PendingPrompt))
        return next((prompt for prompt in waiting if prompt.id == prompt_id), None)

    def take_for_turn(self) -> list[PendingPrompt | Notice]:
        """One prompt, or all the notices that stand before the next prompt."""
        taken = [self.waking.popleft()] if self.waking else []
        while self.waking and isinstance(taken[0], Notice) and isinstance(self.waking[0], Notice):
            taken.append(self.waking.popleft())
        return taken

    @property
    def is_held_up(self) -> bool:
        return any(
            isinstance(item, PendingPrompt) and not item.is_admitted for item in islice(self.waking, 1)
        )

    def take_steering(self) -> list[PendingPrompt]:
        taken = list(takewhile(lambda prompt: prompt.is_admitted and not prompt.errand, self.steering))
        del self.steering[: len(taken)]
        return taken

    def take_parked(self) -> list[Record]:
        taken, self.parked = self.parked, []
        return taken

    def take_prompts(self) -> list[PendingPrompt]:
        prompts = [item for item in self.waking if isinstance(item, PendingPrompt)]
        self.waking = deque(item for item in self.waking if isinstance(item, Notice))
        steering, self.steering = self.steering, []
        return [*steering, *prompts]

    def drop_withdrawn(self) -> None:
        """A caller takes a prompt back by cancelling its future."""
        self.waking = deque(i for i in self.waking if isinstance(i, Notice) or not i.outcome.cancelled())
        self.steering = [prompt for prompt in self.steering if not prompt.outcome.cancelled()]

    def park_notices(self, which: Callable[[Notice], bool] = lambda _notice: True) -> None:
        waiting, self.waking = self.waking, deque()
        for item in waiting:
            if isinstance(item, Notice) and which(item):
                self.parked.append(item)
            else:
                self.waking.append(item)

    def promote_steering(self) -> None:
        """Steering that its turn did not reach starts the next turn, which the rest of it joins."""
        if self.steering:
            self.waking.appendleft(self.steering.pop(0))
