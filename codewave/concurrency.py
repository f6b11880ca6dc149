"""The two asyncio patterns that cancellation needs throughout the core."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def despite_cancel(work: Awaitable[T]) -> T:
    """Waits for `work` to finish even if cancelled meanwhile, and only then passes the cancel on."""
    future = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is None:
        return future.result()
    raise cancelled from (None if future.cancelled() else future.exception())


class Changes:
    """Lets any number of tasks wait for a condition on state that plain calls change."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def announce(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        """Returns at a moment when `condition` holds, not merely after it held."""
        while not condition():
            await self._event.wait()
