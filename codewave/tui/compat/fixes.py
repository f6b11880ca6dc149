"""Mends faults of the pinned Textual, on import. Each has a test that fails without it."""

import functools

from textual._compositor import Compositor, CompositorMap
from textual._styles_cache import StylesCache
from textual.message_pump import MessagePump
from textual.notifications import Notifications
from textual.timer import Timer, TimerCallback
from textual.widgets._toast import Toast, ToastRack


def _set_toast_timer(toast: Toast, delay: float, callback: TimerCallback) -> Timer:
    """A toast that expires while it is being made gets a negative delay, on which a timer spins for ever."""
    return MessagePump.set_timer(toast, max(delay, 0.1), callback)


_show_toasts = ToastRack.show


def _show_toasts_and_tidy(rack: ToastRack, notifications: Notifications) -> None:
    """Textual removes a stale toast but not its holder, and each of those pushes later toasts down."""
    _show_toasts(rack, notifications)
    wanted = set(map(rack._toast_id, notifications))
    rack.remove_children([holder for holder in rack.children if holder.id not in wanted])


_lazy_full_map = vars(Compositor)["full_map"].fget


def _full_map(compositor: Compositor) -> CompositorMap:
    """Textual repaints what differs between two maps, but not if a mere look-up has made the newer one.

    So a toast that went just then stayed on the terminal for good.
    """
    old = compositor._full_map
    new: CompositorMap = _lazy_full_map(compositor)
    if new is not old:
        moved = (place.clip.intersection(place.region) for _, place in new.items() ^ old.items())
        compositor._dirty_regions.update(filter(None, moved))
    return new


# Textual caches this method by instance, which keeps the drawn lines of 1,024 dead widgets alive.
_get_inner_outer = staticmethod(functools.partial(StylesCache.get_inner_outer, None))

Compositor.full_map = property(_full_map)  # type: ignore[assignment,method-assign]
ToastRack.show = _show_toasts_and_tidy  # type: ignore[assignment,method-assign]
Toast.set_timer = _set_toast_timer  # type: ignore[assignment,method-assign]
StylesCache.get_inner_outer = _get_inner_outer  # type: ignore[assignment]
