"""Puts off drawing for a moment, so that a model request or a command does not wait behind a repaint."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Any

from textual.app import App

from codewave.tui.compat.drawing import without_drawing

# Long enough for a trivial command on a slow machine.
HOLD_SECONDS = 1 / 30
# Time for a frame between two holds, so that a run of them cannot freeze the screen.
GAP_SECONDS = 0.005


class RightOfWay:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._hold: contextlib.ExitStack | None = None
        self._afterwards: list[Callable[[], object]] = []
        self._ended = 0.0

    def give(self, then: Callable[[], object] = lambda: None) -> None:
        """`then` runs when drawing goes on."""
        self._afterwards.append(then)
        if self._hold:
            return
        self._hold = contextlib.ExitStack()
        if time.monotonic() - self._ended > GAP_SECONDS:
            self._hold.enter_context(without_drawing(self._app))
        self._hold.callback(asyncio.get_running_loop().call_later(HOLD_SECONDS, self.take_back).cancel)

    def take_back(self) -> None:
        """Draws again at once, as for a key."""
        if self._hold:
            self._hold.close()
            self._hold, self._ended = None, time.monotonic()
            afterwards, self._afterwards = self._afterwards, []
            for callback in afterwards if self._app.is_running else ():
                callback()
            for screen in self._app.screen_stack:
                screen.check_idle()
