"""Keeps what was typed but never sent, and brings it back at the next launch."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from codewave.base.concurrency import despite_cancel
from codewave.base.redaction import redact_text
from codewave.config import Folders
from codewave.tui.conversations import Conversations
from codewave.tui.prompt.composer import Composer
from codewave.tui.prompt.returned import Returned
from codewave.tui.prompt.unsent_store import UnsentStore, unsent_folder

SAVE_AFTER_SECONDS = 1


class Unsent:
    def __init__(
        self,
        folders: Folders,
        composer: Composer,
        conversations: Conversations,
        returned: Returned,
        warn: Callable[[str], None],
    ) -> None:
        self.problem = ""
        self._composer, self._conversations, self._warn = composer, conversations, warn
        self._returned = returned
        self._store = UnsentStore(unsent_folder(folders))
        self._from_before: list[str] = []
        self._saving = asyncio.Lock()
        self._keeper: asyncio.Task[None] | None = None

    async def open(self, when_quiet: Callable[[], Awaitable[None]] | None) -> None:
        """With keys typed ahead, the old text waits for quiet, or an Enter among them would send it."""
        self._from_before = await asyncio.to_thread(self._store.adopt)
        self._keeper = asyncio.create_task(self._keep_up())
        for path in self._store.damaged:
            self._warn(f"Cannot read the unsent prompt in {path}. Mend or delete it.")
        if self._from_before and when_quiet:
            self._composer.run_worker(self._restore_after(when_quiet))
        elif self._from_before:
            self._restore()

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
            await self.save()
        self._store.close()

    def pieces(self) -> list[str]:
        composer = self._composer
        drafts = (history.draft for history in composer.histories.values())
        waiting = ([text] for text in (*self._returned.late, *drafts) if text)
        pieces: list[str] = []
        for prompt in filter(None, (self._from_before, *waiting, composer.box.pieces)):
            pieces += ["\n"] * bool(pieces) + prompt
        secrets = self._conversations.keys_in_use
        return [redact_text(piece, secrets) for piece in pieces] if any(map(str.strip, pieces)) else []

    async def save(self) -> None:
        """Afterwards, `problem` says whether it failed."""
        async with self._saving:
            self._composer.stale.clear()
            self._composer.urgent.clear()
            pieces, self.problem = self.pieces(), ""
            try:
                await despite_cancel(asyncio.to_thread(self._store.keep, pieces))
            except OSError as error:
                self._composer.stale.set()
                if pieces:
                    self.problem = (
                        f"Your unsent prompt is not saved in {self._store.folder}: {error.strerror}."
                    )

    async def _keep_up(self) -> None:
        while True:
            await self._composer.stale.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SAVE_AFTER_SECONDS):
                    await self._composer.urgent.wait()
            await self.save()

    async def _restore_after(self, wait: Callable[[], Awaitable[None]]) -> None:
        await wait()
        self._restore()

    def _restore(self) -> None:
        pieces, self._from_before = self._from_before, []
        self._composer.restore(pieces)
