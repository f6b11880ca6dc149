"""The few patterns that keep the event loop free and cancellation exact."""

import asyncio
import contextlib
import gc
import importlib
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_importing = threading.Lock()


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


async def wait_at_most(seconds: float, work: Awaitable[object]) -> None:
    """For the clean-up after a cancel, where `asyncio.timeout` of Python 3.11.2 would cancel once more."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(work, seconds)


class Changes:
    """Lets any number of tasks wait for a condition on state that plain calls change."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def announce(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def next(self) -> None:
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        """Returns at a moment when `condition` holds, not merely after it held."""
        while not condition():
            await self._event.wait()


@contextlib.contextmanager
def importing_gently() -> Iterator[None]:
    """For a thread: keeps the event loop responsive while it imports thousands of classes.

    A collection would hold the interpreter's lock throughout, so none runs now, and later ones skip them.
    """
    with _importing:
        collecting, interval, modules = gc.isenabled(), sys.getswitchinterval(), len(sys.modules)
        gc.disable()
        sys.setswitchinterval(0.001)
        try:
            yield
        finally:
            if len(sys.modules) > modules:
                gc.freeze()
            sys.setswitchinterval(interval)
            if collecting:
                gc.enable()


async def load_module(name: str) -> None:
    """Imports a heavy module off the event loop."""
    await asyncio.to_thread(importing_gently()(importlib.import_module), name)


def give_back_large_buffers() -> None:
    """Left to tune itself, glibc keeps a long request's buffers in every thread that once encoded one."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 1 << 19)
        mallopt(_M_TRIM_THRESHOLD, 1 << 19)
        mallopt(_M_ARENA_MAX, 1)  # Or what one thread has freed is of no use to the next.
