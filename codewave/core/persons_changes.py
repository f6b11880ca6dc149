"""Finds the files that changed while the agent was not looking."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from codewave.agent.session import Session
from codewave.events import Event, TurnEnded
from codewave.files.disk import shown
from codewave.files.git import ask_git
from codewave.protocol.requests import listing
from codewave.records import Context

_MAX_NAMED = 30
# In a huge repository, the prompt does not wait for git.
_GIT_PATIENCE_SECONDS = 0.15


class PersonsChanges:
    """It looks at the files that the model has seen, those that git lists, and those `noted`."""

    def __init__(self, root: Path, session: Session, hides: Callable[[Path], bool]) -> None:
        self.noted: set[Path] = set()
        self._root, self._session, self._hides = root, session, hides
        self._since_ns: int | None = None
        self._gone: set[Path] = set()
        self._asking_git: asyncio.Future[str] | None = None
        if session.prompts:
            with contextlib.suppress(OSError):
                self._since_ns = os.stat(session.path).st_mtime_ns

    def hear(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._since_ns = time.time_ns()

    async def take(self, is_idle: bool) -> Context | None:
        """During a turn, only what was noted is surely not the agent's own doing."""
        changed, self.noted, since = self.noted, set(), self._since_ns
        if not self._session.prompts:
            return None
        if is_idle and since:
            listed = (self._root / name for name in await self._listed_by_git() if name)
            paths = {*listed, *self._session.files.paths()}
            changed |= await asyncio.to_thread(self._changed_among, paths, since)
        if not changed or not (names := await asyncio.to_thread(self._names, changed)):
            return None
        text = "Since your last turn, the user or a background task changed these files. Read them afresh: "
        return Context(text=text + listing(names, _MAX_NAMED), line=f"Changed meanwhile: {listing(names)}")

    async def close(self) -> None:
        if self._asking_git:
            await asyncio.wait([self._asking_git])

    async def _listed_by_git(self) -> list[str]:
        if self._asking_git and not self._asking_git.done():
            return []
        words = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        asking = self._asking_git = asyncio.ensure_future(asyncio.to_thread(ask_git, self._root, *words))
        await asyncio.wait([asking], timeout=_GIT_PATIENCE_SECONDS)
        return asking.result().split("\0") if asking.done() else []

    def _changed_among(self, paths: Iterable[Path], since: int) -> set[Path]:
        changed, gone = set(), set()
        for path in paths:
            if not path.is_relative_to(self._root):
                continue
            if not (exists := os.path.lexists(path)):
                gone.add(path)
            with contextlib.suppress(OSError):
                is_news = exists or path not in self._gone
                if is_news and os.lstat(path if exists else path.parent).st_ctime_ns > since:
                    changed.add(path)
        self._gone = gone
        return changed

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted(shown(self._root, path) for path in paths if not self._hides(path))
