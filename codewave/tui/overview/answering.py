"""Answers another conversation's question without switching to it."""

from typing import Any

from textual import events
from textual.app import App, ComposeResult

from codewave.errors import CodeWaveError
from codewave.events import Approval, ApprovalClosed, ApprovalRequest, Disconnected, Event
from codewave.protocol.client import Client, Opener
from codewave.protocol.requests import AnswerApproval, Follow
from codewave.tui.asking.approval import approval_form
from codewave.tui.asking.question import Question
from codewave.tui.clipboard import copy_text
from codewave.tui.dialogs.base import Dialog


class _Asking(Dialog[None]):
    """The prompt box is another conversation's, so the question stands over the list."""

    AUTO_FOCUS = ""
    DEFAULT_CSS = "_Asking > Question { width: 110; max-width: 100%; }"

    def __init__(self, client: Client, request: ApprovalRequest) -> None:
        super().__init__()
        self.request, self._client = request, client
        self.is_answering = False
        # It comes a moment after the key, so an Enter that follows at once was not meant for it.
        self._question = Question(
            approval_form(request, lambda text: copy_text(self.app, text)),
            self._submit,
            "Ctrl-O",
            invited=False,
        )

    def compose(self) -> ComposeResult:
        yield self._question

    async def take(self, event: events.Key | events.Paste) -> bool:
        if isinstance(event, events.Key) and not event.is_printable:
            if event.key != "ctrl+o":
                return await self._question.press(event.key)
            self._question.toggle_whole()
            return True
        is_pasted = isinstance(event, events.Paste)
        text = event.text if isinstance(event, events.Paste) else event.character or ""
        if not self._question.write(text, is_pasted=is_pasted):
            self._question.held = ""
            self.answer(None)
        return True

    async def _submit(self, approval: Approval) -> None:
        self.is_answering = True
        try:
            if not await self._client.request(AnswerApproval(self.request.id, approval)):
                self.notify("That question was no longer open.", severity="error")
        finally:
            self.is_answering = False
        self.answer(None)


async def answer_question(app: App[Any], opener: Opener, session_id: str) -> None:
    """Call it in a worker. The question goes if someone else answers first."""
    dialog: _Asking | None = None

    def hear(event: Event) -> None:
        if (dialog and not dialog.is_answering) and (
            isinstance(event, Disconnected)
            or (isinstance(event, ApprovalClosed) and event.approval_id == dialog.request.id)
        ):
            dialog.answer(None)

    async with opener.visit(session_id, hear) as client:
        await client.request(Follow(False))
        if not (request := next(iter(client.snapshot.activity.approvals.values()), None)):
            raise CodeWaveError("No approval is waiting there.", "Enter switches to it.")
        await app.push_screen_wait(dialog := _Asking(client, request))
