"""The dialog's small controls: a line to type a query in, and buttons that name their keys."""

from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Input, Label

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


class KeyBar(VerticalGroup):
    """One button for each of the screen's actions; its id is the action's name."""

    DEFAULT_CSS = """
    KeyBar {
        padding-left: 1;
        HorizontalGroup { width: auto; height: 1; }
        Button { display: none; min-width: 0; text-style: none; background: transparent; }
        Button:hover { background: $panel; }
    }
    """

    def __init__(self, *rows: Sequence[str]) -> None:
        super().__init__()
        self._rows = rows
        self._buttons = {
            action: Button(id=action, action=f"screen.{action}", compact=True)
            for row in rows
            for action in row
        }
        for button in self._buttons.values():
            button.can_focus = False
            # A button ignores clicks while this effect lasts, and the next view may reuse it at once.
            button.active_effect_duration = 0

    def compose(self) -> ComposeResult:
        for row in self._rows:
            yield HorizontalGroup(*(self._buttons[action] for action in row))

    def show(self, labels: Mapping[str, str]) -> None:
        """Shows the actions that have a label, each with the key that it is bound to now."""
        keys = {
            active.binding.action: self.app.get_key_display(active.binding)
            for active in self.screen.active_bindings.values()
        }
        for action, button in self._buttons.items():
            button.display = action in labels and action in keys
            if button.display:
                label = Content.assemble((keys[action], "bold $text-accent"), " ", labels[action])
                if label.plain != str(button.label):
                    button.label = label
                    button.refresh(layout=True)
