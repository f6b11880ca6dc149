"""Keys wait for a host's answer, so that they keep their order. A wish to quit cuts that wait short."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from codewave.errors import SessionError

SECONDS_FOR_AN_ANSWER = 2
_SECONDS_ONCE_OVERDUE = 0.1


class NoAnswer(SessionError):
    def __init__(self) -> None:
        super().__init__("This conversation's process does not answer.", "It may yet do what you asked.")


class Patience:
    """`keys_task` is the task that handles the keys. Most others wait as long as they like."""

    def __init__(self) -> None:
        self.keys_task: asyncio.Task[object] | None = None
        self._deadline: float | None = None
        self._waits: set[asyncio.Timeout] = set()

    def run_out(self) -> None:
        if self._deadline is None:
            self._deadline = asyncio.get_running_loop().time() + SECONDS_FOR_AN_ANSWER
            self._reschedule()

    def renew(self) -> None:
        self._deadline = None
        self._reschedule()

    @contextlib.asynccontextmanager
    async def limit(self, *, holds_keys: bool = False) -> AsyncIterator[None]:
        """Another task `holds_keys` if a key may be waiting for it."""
        soonest = asyncio.get_running_loop().time() + _SECONDS_ONCE_OVERDUE
        holds_keys |= asyncio.current_task() is self.keys_task
        wait = asyncio.timeout_at(max(self._deadline, soonest) if self._deadline and holds_keys else None)
        try:
            async with wait:
                self._waits.update([wait] * holds_keys)
                yield
        except TimeoutError:
            raise NoAnswer from None
        finally:
            self._waits.discard(wait)

    def _reschedule(self) -> None:
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(self._deadline)
