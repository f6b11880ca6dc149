"""Keeps the conversations open for as long as the app runs, and ends the two together."""

import asyncio
from typing import Any

from textual.app import App

from codewave.errors import CodeWaveError
from codewave.protocol.client import Opener
from codewave.protocol.requests import KeepTask
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.quit import QuitChoice, QuitDialog
from codewave.tui.prompt.unsent import Unsent


class Lifetime:
    def __init__(self, app: App[Any], opener: Opener, conversations: Conversations, unsent: Unsent) -> None:
        self.failure: CodeWaveError | None = None
        self.ending = False
        self._app, self._opener, self._conversations, self._unsent = app, opener, conversations, unsent
        self._keep = opener.settings.tasks.on_exit == "keep"
        self._opened = asyncio.Event()
        self._closed: asyncio.Event | None = None

    async def open(self) -> bool:
        """Whether the first conversation is open. If not, the app is ending."""
        self._closed = asyncio.Event()
        self._app.run_worker(self._host(self._closed), "workspace", "workspace")
        await self._opened.wait()
        return not self.ending

    async def close(self) -> None:
        """Textual cancels its workers when it ends, but does not wait for them."""
        if self._closed:
            await self._closed.wait()

    def unsaved(self) -> list[str]:
        """A sentence for each thing that could not be stored."""
        return list(filter(None, (*self._opener.unsaved(), self._unsent.problem)))

    async def quit(self) -> None:
        """Asks first, if something would be lost."""
        await self._unsent.save()
        asks = self._opener.settings.tasks.on_exit == "ask"
        at_stake = [task for task in self._conversations.tasks if asks and task.running and not task.keep]
        if (unsaved := self.unsaved()) or at_stake:
            self._app.push_screen(QuitDialog(at_stake, unsaved), self._chosen)
        else:
            self.end()

    def end(self, code: int = 0) -> None:
        if not self.ending:
            self.ending = True
            self._app.exit(return_code=code)

    def _chosen(self, choice: QuitChoice | None) -> None:
        if choice:
            self._keep |= choice == "keep"
            self.end()

    async def _host(self, closed: asyncio.Event) -> None:
        try:
            async with self._opener:
                await self._conversations.open()
                self._opened.set()
                try:
                    await asyncio.Future()
                finally:
                    self.ending = True
                    for client in list(self._conversations.clients) if self._keep else ():
                        await client.request(KeepTask())
        except CodeWaveError as error:
            self.failure = error
            self.end(1)
        finally:
            self.ending = True
            self._opened.set()
            closed.set()
