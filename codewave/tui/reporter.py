"""Runs work whose failure the person should read, and shows that where they are looking."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from textual.app import App
from textual.dom import NoScreen
from textual.screen import Screen

from codewave.errors import CodeWaveError
from codewave.tui.chat.view import ChatView
from codewave.tui.text import safe

T = TypeVar("T")


class Reporter:
    def __init__(self, app: App[Any], chat: ChatView, is_in_chat: Callable[[], bool]) -> None:
        self._app, self._chat, self._is_in_chat = app, chat, is_in_chat

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except NoScreen:
            if self._chat.is_attached:  # Else the app has closed while the work waited for an answer.
                raise
        except CodeWaveError as error:
            if self._is_in_chat():
                self._chat.note(str(error), "error")
                self._chat.follow()
            else:
                self._app.notify(safe(str(error)), severity="error", markup=False)

    async def run(self, work: Awaitable[object]) -> None:
        with self.reporting():
            await work

    def start(self, work: Awaitable[object]) -> None:
        """Keys go on meanwhile."""
        self._app.run_worker(self.run(work))

    async def pick(
        self, dialog: Screen[T | None], use: Callable[[T], Awaitable[object]] | None = None
    ) -> None:
        """`use` gets the dialog's answer, if it gives one."""

        async def closed(chosen: T | None) -> None:
            if use and chosen:
                await self.run(use(chosen))

        await self._app.push_screen(dialog, closed)
