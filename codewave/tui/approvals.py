"""Puts a question that waits in place of the prompt box, but only when nobody is typing."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from textual.app import App
from textual.widget import Widget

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
from codewave.tui.asking.approval import approval_form, summary
from codewave.tui.asking.question import Question
from codewave.tui.clipboard import copy_text
from codewave.tui.conversations import Conversations, title_of
from codewave.tui.prompt.composer import Composer

QUIET_SECONDS = 0.7


class _Open(NamedTuple):
    approval_id: str
    question: Question[Approval]
    focused_before: Widget | None


class Approvals:
    """`is_busy` says that the next Enter is meant for something else."""

    def __init__(
        self,
        app: App[Any],
        conversations: Conversations,
        composer: Composer,
        review_key: str,
        to_prompt: Callable[[], None],
        is_busy: Callable[[], bool],
    ) -> None:
        self._app, self._conversations, self._composer = app, conversations, composer
        self._review_key, self._to_prompt, self._is_busy = review_key, to_prompt, is_busy
        self._put_off: set[str] = set()
        self._open: _Open | None = None
        self._quiet_at = 0.0
        self._retry: asyncio.TimerHandle | None = None
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._switched)

    @property
    def question(self) -> Question[Approval] | None:
        return self._open.question if self._open else None

    def review(self) -> None:
        """Opens the oldest question now, at the person's wish. One that is open gets the whole screen."""
        if question := self.question:
            if not question.takes_text:
                self._to_prompt()
            question.toggle_whole()
            self._composer.set_class(question.has_class("whole"), "whole")
        elif waiting := self._waiting():
            self._show(*waiting[0], invited=True)
        else:
            self._composer.activity.remark = "No approval is waiting."

    def key_pressed(self) -> None:
        self._quiet_at = time.monotonic() + QUIET_SECONDS

    async def when_quiet(self) -> None:
        self.key_pressed()
        while (wait := self._quiet_at - time.monotonic()) > 0:  # noqa: ASYNC110 - each key moves the time
            await asyncio.sleep(wait)

    def step_aside(self) -> None:
        """The question comes back once the prompt box is empty and quiet."""
        if shown := self._open:
            digit = shown.question.held  # It has not answered, so it is typing after all.
            self._close(shown)
            if digit:
                self._composer.box.type(digit)
            self._update_soon()

    def put_off(self) -> None:
        """The question comes back only when the person asks for it."""
        if shown := self._open:
            self._put_off.add(shown.approval_id)
            self._close(shown, gives_focus_back=True)
            self._update()

    def _waiting(self) -> list[tuple[Client, ApprovalRequest]]:
        """Those of the conversation on screen first. Any other says whose it is."""
        shown = self._conversations.shown
        return [
            (client, request if client is shown else replace(request, asker=f'"{title_of(client.snapshot)}"'))
            for client in reversed(self._conversations.clients)
            for request in client.snapshot.activity.approvals.values()
        ]

    def _hear(self, event: Event, _client: Client) -> None:
        if isinstance(event, ApprovalAsked | ApprovalClosed | Resynced | Disconnected):
            self._update()

    def _switched(self) -> None:
        self.step_aside()
        self._update()

    def _update(self) -> None:
        if self._retry:
            self._retry.cancel()
        if not self._app.is_running:
            return
        waiting = self._waiting()
        if self._open and all(request.id != self._open.approval_id for _, request in waiting):
            self._close(self._open, gives_focus_back=True)
        shown = self._conversations.shown
        due = [(c, request) for c, request in waiting if c is shown and request.id not in self._put_off]
        if due and not self._open:
            if time.monotonic() >= self._quiet_at and not self._is_busy():
                self._show(*due[0], invited=False)
            else:
                self._update_soon()
        self._tell_of_others()

    def _update_soon(self) -> None:
        if self._retry:
            self._retry.cancel()
        wait = self._quiet_at - time.monotonic()
        self._retry = asyncio.get_running_loop().call_later(wait if wait > 0 else QUIET_SECONDS, self._update)

    def _tell_of_others(self) -> None:
        waiting, line = self._waiting(), self._composer.activity
        others = f"{len(waiting)} approvals, first " if len(waiting) > 1 else ""
        line.approvals = f"{others}{summary(waiting[0][1])}" if waiting and not self._open else ""
        line.asking = len(waiting) if self._open else 0

    def _show(self, client: Client, request: ApprovalRequest, *, invited: bool) -> None:
        async def submit(approval: Approval) -> None:
            # The keys that answered were not typing, so the next question need not wait for quiet.
            self._quiet_at = 0
            await self._conversations.ask(client, AnswerApproval(request.id, approval))

        question = Question(
            approval_form(request, partial(copy_text, self._app)), submit, self._review_key, invited
        )
        self._open = _Open(request.id, question, self._app.focused)
        self._composer.put_in_place_of_box(question)
        self._to_prompt()
        self._tell_of_others()

    def _close(self, shown: _Open, *, gives_focus_back: bool = False) -> None:
        self._open = None
        question, box, screen = shown.question, self._composer.box, self._composer.screen
        self._composer.bring_box_back(question)
        if screen.focused is None or question in screen.focused.ancestors:
            before = shown.focused_before
            screen.set_focus(before if gives_focus_back and before and before.is_attached else box)
        question.held = ""
        self._tell_of_others()
