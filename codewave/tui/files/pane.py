"""What the panes beside the chat share: a heading, a line of keys, and the focus."""

from textual.containers import Vertical
from textual.widgets import Static


class Pane(Vertical):
    DEFAULT_CSS = """
    Pane {
        .line { height: 1; padding: 0 1; color: $text-muted; text-wrap: nowrap; text-overflow: ellipsis; }
        .heading { margin-bottom: 1; text-style: bold; }
        .keys { visibility: hidden; }
        &.in-use .heading { color: $primary; }
        &.in-use .keys { visibility: visible; }
        padding-right: 1;
        &.first { padding: 0 1; }
    }
    """

    def take_focus(self) -> None:
        """Unlike `focus`, it holds for the very next key."""
        raise NotImplementedError


def line(text: str = "", kind: str = "") -> Static:
    return Static(text, markup=False, classes=f"line {kind}")
