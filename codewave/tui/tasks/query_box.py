"""A line to type a filter or a search in."""

import asyncio

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Input, Label

MAX_QUERY_CHARACTERS = 200


class QueryBox(HorizontalGroup):
    """Hidden until it is opened."""

    DEFAULT_CSS = """
    QueryBox {
        display: none;
        padding: 0 1 0 2;
        Label { width: 9; color: $text-accent; }
        Input { width: 1fr; background: $panel; }
    }
    """

    def __init__(self, label: str, placeholder: str) -> None:
        super().__init__()
        self._label = label
        self.input = Input(placeholder=placeholder, compact=True, max_length=MAX_QUERY_CHARACTERS)
        self.input.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield from (Label(self._label), self.input)

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self.input)

    def close(self) -> None:
        self.display = False
        self.input.value = ""

    async def settle(self) -> None:
        """Returns once the box holds every key that was typed so far."""
        reached = asyncio.Event()
        if self.display and self.input.call_later(reached.set):
            await reached.wait()
