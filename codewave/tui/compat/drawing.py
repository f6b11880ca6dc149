"""Draws a widget without Textual's round of messages, its frame timer, and all that lies behind it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from textual._compositor import LayoutUpdate
from textual.app import App
from textual.geometry import Region
from textual.widget import Widget

from codewave.tui.compat.driver import QuickDriver


def draw_now(widget: Widget) -> None:
    """For the echo of a key. A change of size, more keys or anything in front takes the usual way."""
    app, screen = widget.app, widget.screen
    is_moving = any(each._layout_required or each._scroll_required for each in (widget, screen))
    if not widget._repaint_regions or is_moving or app.message_queue_size or app._batch_count:
        return
    if screen is not app.screen or not (place := screen._compositor.visible_widgets.get(widget)):
        return
    whole, clip = place
    own = whole.shrink((0, widget.scrollbar_size_vertical, 0, 0)).intersection(clip)
    stale = Region.from_union(list(widget._repaint_regions)).translate(whole.offset).intersection(own)
    if not stale or _is_covered(widget, stale):
        return
    widget._repaint_required = False
    widget._repaint_regions.clear()
    lines = widget.render_lines(stale.translate(-whole.offset))
    app._display(screen, LayoutUpdate([[line] for line in lines], stale))
    if isinstance(app._driver, QuickDriver):
        app._driver.let_writer_go_first()


def lay_out_now(widget: Widget) -> None:
    """Gives a widget that was just shown its size, which it would otherwise get with the next frame."""
    if not (widget.outer_size.width and widget.region.width):
        widget.screen._refresh_layout()
        widget.screen.check_idle()  # That has paused the frame timer.


def _is_covered(widget: Widget, area: Region) -> bool:
    front_first = widget.screen._compositor.visible_widgets.items()
    return widget is not next(
        each for each, (whole, clip) in front_first if area.overlaps(whole.intersection(clip))
    )


@contextlib.contextmanager
def without_drawing(app: App[Any]) -> Iterator[None]:
    """Textual's own batch still renders each new layout, and then throws that frame away."""
    screen, is_held, is_due = app.screen, True, False
    render = screen._compositor_refresh

    def render_unless_held() -> None:
        nonlocal is_due
        if is_held:
            is_due = True
        else:
            render()

    vars(screen)["_compositor_refresh"] = render_unless_held
    try:
        with app.batch_update():
            yield
    finally:
        is_held = False
        del vars(screen)["_compositor_refresh"]
        if is_due:
            screen.call_later(screen._compositor_refresh)
