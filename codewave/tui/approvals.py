"""Holds the questions that wait for the person, and shows one only when nobody is typing."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from codewave.events import Approval, ApprovalRequest
from codewave.tui.dialogs.approval import ApprovalDialog
from codewave.tui.text import one_line
from codewave.tui.toasts import call_attention

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

QUIET_SECONDS = 0.7


@dataclass(eq=False)
class _Question:
    request: ApprovalRequest
    answer: asyncio.Future[Approval] = field(default_factory=asyncio.Future)
    put_off: bool = False

    @property
    def summary(self) -> str:
        asker = f"{self.request.asker}: " if self.request.asker else ""
        if self.request.tool == "ExitPlanMode":
            return one_line(f"{asker}the plan")
        return one_line(f"{asker}{self.request.tool} {self.request.subject}"[:300])


class Approvals:
    def __init__(self, app: "CodeWaveApp") -> None:
        self._app = app
        self._waiting: list[_Question] = []
        self._open: tuple[_Question, ApprovalDialog] | None = None
        self._quiet_at = 0.0
        self._retry: asyncio.TimerHandle | None = None

    async def ask(self, request: ApprovalRequest) -> Approval:
        question = _Question(request)
        self._waiting.append(question)
        call_attention(self._app, f"Approval needed: {question.summary}")
        self._update()
        try:
            return await question.answer
        finally:
            self._waiting.remove(question)
            if self._open and self._open[0] is question:
                self.step_aside()
            self._update()

    def review(self) -> bool:
        """Opens the oldest question now, at the person's wish."""
        if question := next((q for q in self._waiting if not q.answer.done()), None):
            self._show(question, invited=True)
        return bool(question)

    @property
    def until_quiet(self) -> float:
        """Seconds until the person counts as not typing, unless another key comes."""
        return self._quiet_at - time.monotonic()

    def key_pressed(self) -> None:
        self._quiet_at = time.monotonic() + QUIET_SECONDS

    def step_aside(self) -> None:
        """Closes the dialog. Its question comes back once the prompt box is empty and quiet."""
        if self._open:
            (_, dialog), self._open = self._open, None
            if self._app.is_running:
                dialog.answer(None)

    def _update(self) -> None:
        if self._retry:
            self._retry.cancel()
        if not self._app.is_running:
            return
        waiting = [question for question in self._waiting if not question.answer.done()]
        others = f"{len(waiting)} approvals, first " if len(waiting) > 1 else ""
        self._app.composer.activity.approvals = f"{others}{waiting[0].summary}" if waiting else ""
        if not (question := next((q for q in waiting if not q.put_off), None)):
            return
        wait = self.until_quiet
        # In a pane, as in a draft, the next Enter is meant for something else.
        is_busy = self._app.in_dialog or self._app.composer.box.text or self._app.panes.in_use != "chat"
        if wait <= 0 and not (self._open or is_busy):
            self._show(question, invited=False)
        self._retry = asyncio.get_running_loop().call_later(wait if wait > 0 else QUIET_SECONDS, self._update)

    def _show(self, question: _Question, *, invited: bool) -> None:
        dialog = ApprovalDialog(question.request, invited=invited)
        self._open = question, dialog

        def answered(approval: Approval | None) -> None:
            stepped_aside = not self._open or self._open[1] is not dialog
            if not stepped_aside:
                self._open = None
                question.put_off = True
            if approval and not question.answer.done():
                # The keys that answered were not typing, so the next question need not wait for quiet.
                self._quiet_at = 0
                question.answer.set_result(approval)

        self._app.push_screen(dialog, answered)
