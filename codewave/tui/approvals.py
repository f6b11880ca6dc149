"""Shows a question that waits for the person, but only when nobody is typing."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from textual.app import App

from codewave.events import (
    Approval,
    ApprovalAsked,
    ApprovalClosed,
    ApprovalRequest,
    Disconnected,
    Event,
    Resynced,
)
from codewave.protocol.client import Client
from codewave.protocol.requests import AnswerApproval
from codewave.tui.conversations import Conversations, title_of
from codewave.tui.dialogs.approval import ApprovalDialog, summary
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.reporter import Reporter

QUIET_SECONDS = 0.7


class Approvals:
    """`is_busy` says that the next Enter is meant for something else."""

    def __init__(
        self,
        app: App[Any],
        conversations: Conversations,
        line: ActivityLine,
        ui: Reporter,
        is_busy: Callable[[], bool],
    ) -> None:
        self._app, self._conversations, self._line, self._ui = app, conversations, line, ui
        self._is_busy = is_busy
        self._put_off: set[str] = set()
        self._answering: set[str] = set()
        self._open: ApprovalDialog | None = None
        self._quiet_at = 0.0
        self._retry: asyncio.TimerHandle | None = None
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._update)

    def review(self) -> None:
        """Opens the oldest question now, at the person's wish."""
        if waiting := self._waiting():
            self._show(*waiting[0], invited=True)
        else:
            self._line.remark = "No approval is waiting."

    def key_pressed(self) -> None:
        self._quiet_at = time.monotonic() + QUIET_SECONDS

    async def when_quiet(self) -> None:
        self.key_pressed()
        while (wait := self._quiet_at - time.monotonic()) > 0:  # noqa: ASYNC110 - each key moves the time
            await asyncio.sleep(wait)

    def step_aside(self) -> None:
        """Closes the dialog. Its question comes back once the prompt box is empty and quiet."""
        if dialog := self._open:
            self._open = None
            dialog.answer(None)

    def _waiting(self) -> list[tuple[Client, ApprovalRequest]]:
        """Those of the conversation on screen first. Any other says whose it is."""
        shown = self._conversations.shown
        return [
            (client, request if client is shown else replace(request, asker=f'"{title_of(client.snapshot)}"'))
            for client in reversed(self._conversations.clients)
            for request in client.snapshot.activity.approvals.values()
            if request.id not in self._answering
        ]

    def _hear(self, event: Event, _client: Client) -> None:
        if isinstance(event, ApprovalAsked | ApprovalClosed | Resynced | Disconnected):
            self._update()

    def _update(self) -> None:
        if self._retry:
            self._retry.cancel()
        if not self._app.is_running:
            return
        waiting = self._waiting()
        others = f"{len(waiting)} approvals, first " if len(waiting) > 1 else ""
        self._line.approvals = f"{others}{summary(waiting[0][1])}" if waiting else ""
        if self._open and all(request.id != self._open.request.id for _, request in waiting):
            self.step_aside()
        shown = self._conversations.shown
        if not (
            due := [(c, request) for c, request in waiting if c is shown and request.id not in self._put_off]
        ):
            return
        wait = self._quiet_at - time.monotonic()
        if wait <= 0 and not (self._open or self._is_busy()):
            self._show(*due[0], invited=False)
        self._retry = asyncio.get_running_loop().call_later(wait if wait > 0 else QUIET_SECONDS, self._update)

    def _show(self, client: Client, request: ApprovalRequest, *, invited: bool) -> None:
        dialog = self._open = ApprovalDialog(request, invited=invited)

        async def closed(approval: Approval | None) -> None:
            if self._open is dialog:  # It has not stepped aside.
                self._open = None
                self._put_off.add(request.id)
            if approval:
                # The keys that answered were not typing, so the next question need not wait for quiet.
                self._quiet_at = 0
                self._answering.add(request.id)
                await self._ui.run(self._conversations.ask(client, AnswerApproval(request.id, approval)))
                self._answering.discard(request.id)
                self._update()

        self._app.push_screen(dialog, closed)
