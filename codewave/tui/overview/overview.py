"""Tells of the conversations that are not on screen, and opens the dialog that lists them all."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual.app import App
from textual.notifications import SeverityLevel

from codewave.protocol.client import Opener
from codewave.records import LiveConversation, now_ms
from codewave.tui.disk_watch import DiskWatch
from codewave.tui.reporter import Reporter
from codewave.tui.text import one_line

_MAX_TOASTS_AT_ONCE = 3
_MAX_NAME_CHARACTERS = 40
_ENDINGS: dict[str, tuple[str, SeverityLevel]] = {
    "completed": ("✓ Finished", "information"),
    "backgrounded": ("✓ Finished", "information"),
    "failed": ("✗ Failed", "error"),
    "limit": ("■ Met a limit", "warning"),
}


class Overview:
    """`shown` gives the id on screen. `attention` signals a terminal that is not in front."""

    def __init__(
        self,
        app: App[Any],
        opener: Opener,
        shown: Callable[[], str],
        switch: Callable[[str], Awaitable[None]],
        ui: Reporter,
        on_waiting: Callable[[int], None],
        attention: Callable[[str], None],
    ) -> None:
        self._app, self._opener, self._shown, self._switch, self._ui = app, opener, shown, switch, ui
        self._on_waiting, self._attention = on_waiting, attention
        self._began_ms = now_ms()
        self._waiting: dict[str, LiveConversation] = {}
        self._finished_ms: dict[str, int] = {}
        self._count = 0
        self._dialog: object = None

    async def show(self) -> None:
        from codewave.tui.overview.dialog import SessionsDialog

        if not self._is_open():
            self._app.clear_notifications()  # They would cover the rows that they point to.
            self._dialog = SessionsDialog(self._opener, self._shown())
            await self._ui.pick(self._dialog, self._switch)

    async def follow(self) -> None:
        """Until it is cancelled."""
        watch = DiskWatch(self._look)
        watch.follow([self._opener.registry])
        try:
            await asyncio.Future()
        finally:
            await watch.close()

    def recount(self) -> None:
        """For when another conversation has come on screen."""
        if (count := len(self._waiting.keys() - {self._shown()})) != self._count:
            self._count = count
            self._on_waiting(count)

    def _is_open(self) -> bool:
        return self._dialog in self._app.screen_stack

    async def _look(self) -> None:
        live = await self._opener.live()
        news: list[tuple[LiveConversation, str, SeverityLevel]] = []
        before, self._waiting = self._waiting, {line.id: line for line in live if line.status == "waiting"}
        for line in self._waiting.values():
            is_new = line.id not in before or before[line.id].question != line.question
            if is_new and line.updated_ms > self._began_ms:
                news.append((line, "? Needs you", "warning"))
        for line in (*live, *await self._opener.just_ended()):
            if line.finished_ms > self._finished_ms.get(line.id, self._began_ms):
                self._finished_ms[line.id] = line.finished_ms
                news += [(line, *_ENDINGS[line.outcome])] if line.outcome in _ENDINGS else []
        self.recount()
        self._announce([each for each in news if each[0].id != self._shown()])

    def _announce(self, news: list[tuple[LiveConversation, str, SeverityLevel]]) -> None:
        for line, what, severity in news[:_MAX_TOASTS_AT_ONCE]:
            name = line.label
            name = name if len(name) <= _MAX_NAME_CHARACTERS else f"{name[: _MAX_NAME_CHARACTERS - 1]}…"
            title, detail = f"{what}: {one_line(name)}", one_line(line.question or line.last_line)
            body = f"{detail}\n/sessions shows it.".lstrip()
            if not self._is_open():
                self._app.notify(body, title=title, severity=severity, markup=False)
            self._attention(title)
        if (more := news[_MAX_TOASTS_AT_ONCE:]) and not self._is_open():
            self._app.notify(f"News of {len(more)} more in /sessions.")
