"""Asks Slurm about all jobs at once, and ever more rarely."""

import asyncio
import contextlib
import time
from typing import NamedTuple

from codewave.base.values import dataclass
from codewave.tasks.machines.link import Link
from codewave.tasks.machines.ssh import Unreachable

SHORTEST_SECONDS, LONGEST_SECONDS = 2.0, 30.0


class Status(NamedTuple):
    id: str
    state: str
    reason: str = ""


@dataclass
class Watched:
    """`misses` counts the answers in a row that did not have it.

    `expected_since` is set while its end is looked for, which is asked about sooner.
    """

    id: str = ""
    status: Status | None = None
    misses: int = 0
    looks_without_exit: int = 0
    expected_since: float | None = None


class SlurmStatus:
    """`problem` says why Slurm gave no answer the last time. Jobs go by their key, which is their name."""

    def __init__(self, link: Link) -> None:
        self.problem = ""
        self._link = link
        self._watched: dict[str, Watched] = {}
        self._changed = asyncio.Event()
        self._began = self._asked = 0.0
        self._has_accounting = True

    def of(self, key: str) -> Watched:
        if key not in self._watched:
            now = time.monotonic()
            # A burst of submissions starts the backing off afresh only once.
            if not self._watched or now - self._began > LONGEST_SECONDS:
                self._began = now
            if not self._watched:
                self._asked = now
            self._watched[key] = Watched()
            self._changed.set()
        return self._watched[key]

    def expect_end(self, key: str) -> None:
        if (watched := self.of(key)).expected_since is None:
            watched.expected_since = time.monotonic()
            self._changed.set()

    def forget(self, key: str) -> None:
        self._watched.pop(key, None)

    async def keep_asking(self) -> None:
        while True:
            self._changed.clear()
            if (wait := self._next_time() - time.monotonic() if self._watched else None) is None or wait > 0:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), wait)
            else:
                with contextlib.suppress(Unreachable):  # The jobs' own look tells of that.
                    await self._ask()
                self._asked = time.monotonic()

    def _next_time(self) -> float:
        """The pause is half as long as nothing has happened."""
        latest = max(self._began, *(watched.expected_since or 0 for watched in self._watched.values()))
        return self._asked + min(max((self._asked - latest) / 2, SHORTEST_SECONDS), LONGEST_SECONDS)

    async def _ask(self) -> None:
        asked_about = dict(self._watched)  # A job that is submitted meanwhile may be missing from the answer.
        answer = await self._link.ask("slurm", "queue")
        self.problem = f"Slurm does not answer: {answer.words}" if answer.code else ""
        if answer.code:
            return
        found = _by_name(answer.lines)
        gone = [watched.id for key, watched in asked_about.items() if key not in found and watched.id]
        if gone and self._has_accounting:
            answer = await self._link.ask("slurm", "accounts", ",".join(gone))
            self._has_accounting = answer.code != 127 and "disabled" not in answer.words
            # The accounts may lag, but what has left the queue has ended.
            found = {
                k: s for k, s in _by_name(answer.lines).items() if s.state not in ("PENDING", "RUNNING")
            } | found
        for key, watched in asked_about.items():
            watched.status = found.get(key)
            watched.misses = 0 if watched.status else watched.misses + 1
            if watched.misses and key in self._watched:
                self.expect_end(key)


def _by_name(lines: list[str]) -> dict[str, Status]:
    """sacct has states such as `CANCELLED by 1000`."""
    rows = ([*line.split("|", 3), ""] for line in lines if line.count("|") >= 2)
    return {row[1]: Status(row[0], row[2].partition(" ")[0], row[3]) for row in rows}
