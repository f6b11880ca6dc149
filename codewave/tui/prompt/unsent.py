"""Keeps what was typed or queued but never sent, and brings it back at the next launch."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from codewave.base.concurrency import despite_cancel
from codewave.base.redaction import redact_text
from codewave.tui.prompt.unsent_store import UnsentStore, unsent_folder

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

SAVE_AFTER_SECONDS = 1


class Unsent:
    def __init__(self, app: "CodeWaveApp") -> None:
        self.problem = ""
        self._app = app
        self._store = UnsentStore(unsent_folder(app.workspace.folders))
        self._from_before: list[str] = []
        self._stale, self._urgent = asyncio.Event(), asyncio.Event()
        self._saving = asyncio.Lock()
        self._keeper: asyncio.Task[None] | None = None

    async def open(self, *, typed_ahead: bool) -> None:
        self._from_before = await asyncio.to_thread(self._store.adopt)
        self._keeper = asyncio.create_task(self._keep_up())
        for path in self._store.damaged:
            self._app.chat.note(f"Cannot read the unsent prompt in {path}. Mend or delete it.", "warning")
        if self._from_before and typed_ahead:
            self._app.run_worker(self._restore_when_quiet())
        elif self._from_before:
            self._restore()

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
            await self.save()
        self._store.close()

    def changed(self, *, urgent: bool = False) -> None:
        """Sending is `urgent`: after a crash, a prompt that was sent should not be back in the box."""
        self._stale.set()
        if urgent:
            self._urgent.set()

    def pieces(self) -> list[str]:
        composer, link = self._app.composer, self._app.link
        waiting = ([text] for text in (*link.unsent, composer.history.draft) if text)
        pieces: list[str] = []
        for prompt in filter(None, (self._from_before, *waiting, composer.box.pieces)):
            pieces += ["\n"] * bool(pieces) + prompt
        secrets = link.secrets()
        return [redact_text(piece, secrets) for piece in pieces] if any(map(str.strip, pieces)) else []

    async def save(self) -> None:
        """Afterwards, `problem` says whether it failed."""
        async with self._saving:
            self._stale.clear()
            self._urgent.clear()
            pieces, self.problem = self.pieces(), ""
            try:
                await despite_cancel(asyncio.to_thread(self._store.keep, pieces))
            except OSError as error:
                self._stale.set()
                if pieces:
                    self.problem = (
                        f"Your unsent prompt is not saved in {self._store.folder}: {error.strerror}."
                    )

    async def _keep_up(self) -> None:
        while True:
            await self._stale.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SAVE_AFTER_SECONDS):
                    await self._urgent.wait()
            await self.save()

    async def _restore_when_quiet(self) -> None:
        """An Enter that was typed before the old text showed must not send it."""
        self._app.approvals.key_pressed()
        while (wait := self._app.approvals.until_quiet) > 0:  # noqa: ASYNC110 - each key moves the time
            await asyncio.sleep(wait)
        self._restore()

    def _restore(self) -> None:
        pieces, self._from_before = self._from_before, []
        self._app.composer.box.restore(pieces)
        self._app.composer.completion.close()
        self._app.composer.activity.remark = "This was not sent last time."
