"""Those who listen to a conversation, and the questions that wait for any one of them."""

import asyncio
from collections import deque
from collections.abc import Iterable

from codewave.events import (
    Approval,
    ApprovalAsked,
    ApprovalClosed,
    ApprovalRequest,
    Event,
    Listener,
    PromptsClaimed,
)
from codewave.permissions.rulebook import checked
from codewave.protocol.snapshot import Activity


class Audience:
    def __init__(self) -> None:
        self.activity = Activity()
        self.listeners: list[Listener] = []
        self._untold: deque[Event] = deque()
        self._answers: dict[str, asyncio.Future[Approval]] = {}

    def emit(self, event: Event) -> None:
        """An event that a listener causes waits for the present one, so that all hear the same order."""
        self._untold.append(event)
        if len(self._untold) > 1:
            return
        while self._untold:
            self.activity.apply(event := self._untold[0])
            for listener in list(self.listeners):
                try:
                    listener(event)
                except Exception as error:  # noqa: BLE001 - a fault in a front end must not stop the worker
                    context = {"message": "A listener failed", "exception": error}
                    asyncio.get_running_loop().call_exception_handler(context)
            self._untold.popleft()

    async def ask(self, request: ApprovalRequest) -> Approval:
        """It waits even while nobody listens."""
        answer = self._answers[request.id] = asyncio.Future[Approval]()
        self.emit(ApprovalAsked(request))
        try:
            return await answer
        finally:
            if self._answers.pop(request.id, None):
                self.emit(ApprovalClosed(request.id))

    def claim(self, prompt_ids: Iterable[str]) -> tuple[str, ...]:
        """The texts of those returned prompts that nobody has claimed yet."""
        texts = {each: self.activity.returned[each] for each in prompt_ids if each in self.activity.returned}
        if texts:
            self.emit(PromptsClaimed(tuple(texts)))
        return tuple(texts.values())

    def answer(self, approval_id: str, approval: Approval) -> bool:
        if (answer := self._answers.get(approval_id)) is None or answer.done():
            return False
        if approval.choice in ("session", "always") and approval.rules is not None:
            checked(approval.rules, "allow")
        self._answers.pop(approval_id).set_result(approval)
        self.emit(ApprovalClosed(approval_id, approval))
        return True
