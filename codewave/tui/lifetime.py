"""Opens the first conversation, and takes leave of them all when the app ends."""

import asyncio
import contextlib
from typing import Any

from textual.app import App

from codewave.errors import CodeWaveError
from codewave.protocol.client import Client, Opener
from codewave.protocol.requests import Follow, Leave, Leaving, ListUnsaved
from codewave.tui.conversations import Conversations, title_of
from codewave.tui.dialogs.quit import QuitDialog, work_of
from codewave.tui.patience import SECONDS_FOR_AN_ANSWER
from codewave.tui.prompt.unsent import Unsent

_SECONDS_BETWEEN_PROBES = 0.25


class Lifetime:
    """After the end, `unsaved` and `farewells` are the sentences to print."""

    def __init__(self, app: App[Any], opener: Opener, conversations: Conversations, unsent: Unsent) -> None:
        self.failure: CodeWaveError | None = None
        self.ending = False
        self.unsaved: list[str] = []
        self.farewells: list[str] = []
        self._app, self._opener, self._conversations, self._unsent = app, opener, conversations, unsent
        self._how: Leaving | None = None
        self._silent: set[Client] = set()
        self._leaving: list[asyncio.Task[None]] = []
        self._opened = contextlib.AsyncExitStack()

    async def open(self) -> bool:
        """Whether the first conversation is open. If not, the app is ending."""
        self._conversations.patience.keys_task = asyncio.current_task()
        try:
            await self._opened.enter_async_context(self._opener)
            await self._conversations.open()
        except CodeWaveError as error:
            self.failure = None if self.ending else error
            self.end(None, 1)
        return not self.ending

    async def close(self) -> None:
        self.ending = True
        self._conversations.patience.keys_task = asyncio.current_task()
        self._conversations.patience.run_out()
        async with self._opened:
            await self._conversations.close()
            await self._unsent.close()
            if how := self._how:
                self._leaving = [
                    asyncio.create_task(self._leave(c, how)) for c in self._conversations.attached
                ]
                await asyncio.gather(*self._leaving, return_exceptions=True)
        self.unsaved += filter(None, [self._unsent.problem])

    async def quit(self) -> None:
        """Asks first, if work is running or something would be lost."""
        await self._unsent.save()
        attached, self._silent = self._conversations.attached, set()
        refused = await asyncio.gather(*map(self._unsaved_of, attached))
        unsaved = [*(line for lines in refused for line in lines), *filter(None, [self._unsent.problem])]
        asks = self._opener.settings.tasks.on_exit == "ask"
        work = [line for client in reversed(attached) for line in work_of(client.snapshot) if asks]
        if work or unsaved:
            self._app.push_screen(QuitDialog(work, unsaved), lambda how: self.end(how) if how else None)
        else:
            self.end("quit")

    async def detach(self) -> None:
        self.end("detach")

    def end(self, how: Leaving | None, code: int = 0) -> None:
        """With no `how` the connections only drop, and each host does as `tasks.on_exit` says."""
        for task in self._leaving:  # The hosts have been told, and finish alone.
            task.cancel()
        if not self.ending:
            self.ending, self._how = True, how
            self._conversations.patience.run_out()
            self._app.exit(return_code=code)

    async def _unsaved_of(self, client: Client) -> tuple[str, ...]:
        try:
            return await asyncio.wait_for(client.request(ListUnsaved()), SECONDS_FOR_AN_ANSWER)
        except (TimeoutError, CodeWaveError):
            self._silent.add(client)
            return ()

    async def _leave(self, client: Client, how: Leaving) -> None:
        snapshot, has_work = client.snapshot, bool(work_of(client.snapshot))
        if how == "stop" and not has_work:  # Another screen may show it.
            how = "quit"
        way_back = f"codewave attach {snapshot.session_id}"
        try:
            self.unsaved += await self._while_it_answers(client, Leave(how))
        except TimeoutError:
            self.farewells.append(f'"{title_of(snapshot)}" does not answer. To look at it: {way_back}')
            return
        stays = how == "detach" or (how == "quit" and self._opener.settings.tasks.on_exit == "ask")
        if stays and has_work:
            self.farewells.append(f'"{title_of(snapshot)}" goes on. To return: {way_back}')
        elif how == "detach" and snapshot.records:
            self.farewells.append(f'To return to "{title_of(snapshot)}": {way_back}')

    async def _while_it_answers(self, client: Client, leave: Leave) -> tuple[str, ...]:
        """Stopping work may take a while, so a hung host is known by leaving a small request unanswered."""
        seconds = _SECONDS_BETWEEN_PROBES if client in self._silent else SECONDS_FOR_AN_ANSWER
        answer = asyncio.create_task(client.request(leave))
        try:
            while not (await asyncio.wait([answer], timeout=_SECONDS_BETWEEN_PROBES))[0]:
                with contextlib.suppress(CodeWaveError):
                    await asyncio.wait_for(client.request(Follow(False)), seconds)
            return answer.result()
        finally:
            answer.cancel()
            await asyncio.wait([answer])
