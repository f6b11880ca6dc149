"""Tells the editor how full the model's window is, and what the session has cost."""

import asyncio

from codewave.acp_server.editor import Editor
from codewave.errors import SessionError
from codewave.protocol.client import Client
from codewave.protocol.requests import GetFigures


class UsageUpdates:
    """The figures are worked out in a thread, so each update is a task."""

    def __init__(self, editor: Editor, client: Client) -> None:
        self._editor, self._client = editor, client
        self._sending: set[asyncio.Task[None]] = set()

    def send(self) -> None:
        self.drop()
        if used := self._client.snapshot.context_tokens:
            self._sending.add(task := asyncio.create_task(self._send(used)))
            task.add_done_callback(self._sending.discard)

    def drop(self) -> None:
        for task in self._sending:
            task.cancel()

    async def sent(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending)

    async def _send(self, used: int) -> None:
        try:
            size, dollars = await self._client.request(GetFigures())
        except SessionError:  # Its host has gone.
            return
        if size:  # An outside agent's window is unknown.
            cost = {"cost": {"amount": dollars, "currency": "USD"}} if dollars else {}
            self._editor.update("usage_update", used=used, size=size, **cost)
