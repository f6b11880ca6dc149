"""When to repaint a stream, so that a key never waits behind a frame."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterator

FRAME_SECONDS = 1 / 30
# Where frames are slow, fewer are drawn, or they would hold up the stream that they show.
SHARE_FOR_DRAWING = 0.1
LONGEST_FRAME_SECONDS = 1 / 8
# Long enough for the key's own echo to be drawn first.
AFTER_KEY_SECONDS = 0.025
TYPING_PAUSE_SECONDS = 0.25


class Pacer:
    """Calls `paint` once for any number of requests. With none, it holds no timer."""

    def __init__(self, paint: Callable[[], object]) -> None:
        self._paint = paint
        self._timer: asyncio.TimerHandle | None = None
        self._due = math.inf
        self._painted = self._typed = -math.inf
        self._frame_seconds = FRAME_SECONDS
        self._drawing_seconds = 0.0

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self._drawing_seconds += time.thread_time() - began

    def soon(self) -> None:
        if self._timer is None:
            self._by(max(self._painted + self._frame_seconds, self._after_typing()))

    def typed(self) -> None:
        self._typed = time.monotonic()
        if self._timer is not None:
            self._by(self._typed + AFTER_KEY_SECONDS)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._due = None, math.inf

    def _after_typing(self) -> float:
        just_after = self._typed + AFTER_KEY_SECONDS
        return just_after if time.monotonic() < just_after else self._typed + TYPING_PAUSE_SECONDS

    def _by(self, due: float) -> None:
        if due < self._due:
            self.stop()
            self._due = due
            self._timer = asyncio.get_running_loop().call_later(max(0, due - time.monotonic()), self._fire)

    def _fire(self) -> None:
        self.stop()
        self._painted = time.monotonic()
        affordable, self._drawing_seconds = self._drawing_seconds / SHARE_FOR_DRAWING, 0
        self._frame_seconds = max(FRAME_SECONDS, min(affordable, LONGEST_FRAME_SECONDS))
        self._paint()
