"""The permission mode and rules, the set-up and the theme."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_args

from textual.app import App

from codewave.base.values import dataclass
from codewave.config import PermissionMode
from codewave.errors import CodeWaveError
from codewave.project.saving import save_setting
from codewave.protocol.client import Opener
from codewave.protocol.requests import ListRules, ReloadSettings, Submit, WarmUp
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.reporter import Reporter
from codewave.tui.themes import Theming

NO_MODEL = (
    "No model is set. /setup chooses and saves one. Or type /model PROVIDER:NAME, or set CODEWAVE_MODEL, or "
    "model in config.toml. Meanwhile !command and /tasks work."
)


@dataclass
class Options:
    app: App[Any]
    opener: Opener
    conversations: Conversations
    theming: Theming
    chat: ChatView
    ui: Reporter
    command: Callable[[str, str], Awaitable[None]]

    async def mode(self, name: str) -> None:
        wanted = name or self._mode_after(self.conversations.snapshot.mode)
        try:
            await self._set_mode(wanted)
        except CodeWaveError as refusal:
            if name or wanted != "auto":
                raise
            self.chat.note(str(refusal), "warning")
            self.chat.follow()
            await self._set_mode(self._mode_after(wanted))  # The key must still reach the modes beyond.

    async def permissions(self, argument: str = "") -> None:
        from codewave.tui.dialogs.permissions import PermissionsDialog

        if argument:
            await self.command("permissions", argument)
        else:
            rules = await self.conversations.request(ListRules())
            await self.ui.pick(PermissionsDialog(self.conversations, rules))

    def _mode_after(self, current: str) -> str:
        # One key too many must not switch every question off.
        at_launch = self.opener.settings.permission_mode
        cycle: list[str] = [
            mode for mode in get_args(PermissionMode) if mode != "bypass" or mode == at_launch
        ]
        return cycle[(cycle.index(current) + 1) % len(cycle)] if current in cycle else cycle[0]

    async def _set_mode(self, name: str) -> None:
        await self.conversations.request(Submit(f"/mode {name}"))  # The status bar is answer enough.

    async def setup(self) -> None:
        from codewave.tui.setup.dialog import SetupDialog

        async def closed(spec: str | None) -> None:
            if spec:
                with self.ui.reporting():
                    await asyncio.to_thread(self.opener.reload_settings)
                    await self.conversations.request(ReloadSettings())
                    await self.command("model", spec)
                    self.ui.start(self.conversations.request(WarmUp()))
            elif self.conversations.snapshot.model is None:
                self.chat.note(NO_MODEL, "warning")

        await self.app.push_screen(SetupDialog(self.opener.folders, self.opener.settings), closed)

    async def theme(self, name: str) -> None:
        await self.theming.reload()
        if name:
            self.theming.use(name)
            await asyncio.to_thread(save_setting, self.opener.folders, "theme", name)
            return
        before = self.app.theme

        async def closed(chosen: str | None) -> None:
            self.app.theme = chosen or before
            if chosen:
                await self.ui.run(self.theme(chosen))

        picks = [Pick(name, name) for name in self.theming.names]
        await self.app.push_screen(
            Picker("Theme", picks, before, partial(setattr, self.app, "theme")), closed
        )
