"""Draws a widget without Textual's round of messages and its frame timer."""

from textual.widget import Widget


def draw_now(widget: Widget) -> None:
    """For the echo of a key. A change of size, or a key with others behind it, takes the usual way."""
    screen = widget.screen
    is_moving = widget._layout_required or widget._scroll_required
    if widget._repaint_required and not (
        is_moving or widget.app.message_queue_size or widget.app._batch_count
    ):
        widget._repaint_required = False
        screen._dirty_widgets.add(widget)
        screen._on_timer_update()
