"""Runs blocking work in a thread, and hands the results back in the order of asking."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

# No further job joins a trip after this time. Results come back only when the trip ends.
_BATCH_SECONDS = 0.01


class InOrder:
    """What waits together shares a trip to the thread, since a trip costs more than a small job."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        self._waiting.append((work, outcome))
        try:
            async with self._turn:
                while not (outcome.done() or outcome.running()):
                    await asyncio.to_thread(self._work_off)
                # It still runs only if an earlier caller was cancelled on the way.
                return outcome.result() if outcome.done() else await asyncio.wrap_future(outcome)
        finally:
            outcome.cancel()

    def _work_off(self) -> None:
        deadline = time.monotonic() + _BATCH_SECONDS
        with contextlib.suppress(IndexError):
            while time.monotonic() < deadline:
                work, outcome = self._waiting.popleft()
                if outcome.set_running_or_notify_cancel():
                    try:
                        outcome.set_result(work())
                    except BaseException as error:  # noqa: BLE001 - its caller raises it
                        outcome.set_exception(error)
