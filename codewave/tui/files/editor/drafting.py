"""Keeps the stored drafts a moment behind what is typed."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.tui.files.editor.drafts import Draft, Drafts

# Counted from the first key that is not stored, so that typing without a pause does not put it off.
SECONDS_BEHIND = 0.5


class Drafting:
    """`trouble` is why a draft could not be stored, and `on_trouble` hears when it comes and goes."""

    def __init__(
        self, drafts: Drafts, unsaved: Callable[[], dict[Path, Draft]], on_trouble: Callable[[], None]
    ) -> None:
        self.trouble = ""
        self._drafts, self._unsaved, self._on_trouble = drafts, unsaved, on_trouble
        self._stored: dict[Path, Draft] = {}
        self._storing = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._is_due = self._is_closed = False

    def adopt(self, path: Path, draft: Draft) -> None:
        self._stored[path] = draft
        self.soon()

    def soon(self) -> None:
        self._is_due = True
        if not self._is_closed and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow(), name="drafts")

    async def store(self) -> None:
        async with self._storing:
            unsaved = self._unsaved()
            gone = self._stored.keys() - unsaved.keys()
            trouble = await despite_cancel(asyncio.to_thread(self._write, unsaved, gone))
        if trouble:
            self.soon()
        if trouble != self.trouble and not self._is_closed:
            self.trouble = trouble
            self._on_trouble()

    async def close(self) -> None:
        self._is_closed = True
        if self._follower:
            self._follower.cancel()
            await asyncio.wait([self._follower])
        await self.store()
        self._drafts.release()

    async def _follow(self) -> None:
        while self._is_due:
            await asyncio.sleep(SECONDS_BEHIND)
            self._is_due = False
            await self.store()

    def _write(self, unsaved: dict[Path, Draft], gone: set[Path]) -> str:
        trouble = ""
        for path in gone:
            self._drafts.drop(path)
            del self._stored[path]
        for path, draft in unsaved.items():
            try:
                if draft != self._stored.get(path) or not self._drafts.has(path):
                    self._drafts.keep(path, draft)
                    self._stored[path] = draft
            except OSError as error:
                trouble = error.strerror or str(error)
        return trouble
