"""Mends two faults of the pinned Textual, on import. Each has a test that fails without it."""

import functools

from textual._styles_cache import StylesCache
from textual.message_pump import MessagePump
from textual.timer import Timer, TimerCallback
from textual.widgets._toast import Toast


def _set_toast_timer(toast: Toast, delay: float, callback: TimerCallback) -> Timer:
    """A toast that expires while it is being made gets a negative delay, on which a timer spins for ever."""
    return MessagePump.set_timer(toast, max(delay, 0.1), callback)


# Textual caches this method by instance, which keeps the drawn lines of 1,024 dead widgets alive.
_get_inner_outer = staticmethod(functools.partial(StylesCache.get_inner_outer, None))

Toast.set_timer = _set_toast_timer  # type: ignore[assignment,method-assign]
StylesCache.get_inner_outer = _get_inner_outer  # type: ignore[assignment]
