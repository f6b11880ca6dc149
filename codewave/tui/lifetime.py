"""Hosts the workspace for as long as the app runs, and ends the two together."""

import asyncio
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from codewave.errors import CodeWaveError
from codewave.host.server import serving
from codewave.tui.dialogs.quit import QuitChoice, QuitDialog

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


class Lifetime:
    def __init__(self, app: "CodeWaveApp", on_warm: Callable[[], object]) -> None:
        self.failure: CodeWaveError | None = None
        self.ending = False
        self.terminal_lent = False
        self._app = app
        self._on_warm = on_warm
        self._keep = app.workspace.settings.tasks.on_exit == "keep"
        self._opened = asyncio.Event()
        self._closed: asyncio.Event | None = None

    async def open(self) -> bool:
        """Whether the workspace and its first conversation are open. If not, the app is ending."""
        self._closed = asyncio.Event()
        self._app.run_worker(self._host(self._closed), "workspace", "workspace")
        await self._opened.wait()
        return not self.ending

    async def close(self) -> None:
        """Textual cancels its workers when it ends, but does not wait for them."""
        if self._closed:
            await self._closed.wait()

    async def warm_up(self) -> None:
        try:
            await self._app.workspace.warm_up()
        finally:
            self._on_warm()

    def unsaved(self) -> list[str]:
        """A sentence for each thing that could not be stored."""
        return list(filter(None, (*self._app.workspace.unsaved(), self._app.unsent.problem)))

    async def quit(self) -> None:
        await self._app.unsent.save()
        if (editor := self._app.panes.editor) and editor.unsaved:
            from codewave.tui.files.editor import saving

            await saving.close(self._app, editor, editor.unsaved, "quit", self._ask_about_losses)
        else:
            self._ask_about_losses()

    def _ask_about_losses(self) -> None:
        asks = self._app.workspace.settings.tasks.on_exit == "ask"
        at_stake = [task for task in self._app.workspace.running_tasks() if asks and not task.keep]
        if (unsaved := self.unsaved()) or at_stake:
            self._app.push_screen(QuitDialog(at_stake, unsaved), self._chosen)
        else:
            self._end()

    def signalled(self, number: int) -> None:
        meant_for_command = self.terminal_lent and number in (signal.SIGINT, signal.SIGQUIT)
        if not meant_for_command:
            self._end(128 + number)

    def _chosen(self, choice: QuitChoice | None) -> None:
        if choice:
            self._keep |= choice == "keep"
            self._end()

    def _end(self, code: int = 0) -> None:
        if not self.ending:
            self.ending = True
            self._app.unsent.changed(urgent=True)  # Closing takes time, which a kill may not give it.
            self._app.exit(return_code=code)

    async def _host(self, closed: asyncio.Event) -> None:
        workspace = self._app.workspace
        try:
            async with workspace, serving(workspace):
                await self._app.link.open()
                self._opened.set()
                try:
                    await asyncio.Future()
                finally:
                    self.ending = True
                    if self._keep:
                        await workspace.keep_all()
        except CodeWaveError as error:
            self.failure = error
            self._end(1)
        finally:
            self.ending = True
            self._opened.set()
            closed.set()
