"""What the dialogs share: their looks, and Esc."""

from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Input

from codewave.tui.keymap import in_typed_order
from codewave.tui.text import one_line

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Its bindings have priority, so that they act before the keys that follow them are routed."""

    AUTO_FOCUS = "*"
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 60%;
        #frame {
            width: 84;
            max-width: 100%;
            height: auto;
            padding: 1 2;
            background: $surface;
            border: round $primary;
            border-title-style: bold;
            border-subtitle-color: $text-muted;
        }
        OptionList, OptionList:focus {
            height: auto;
            padding: 0;
            border: none;
            background: transparent;
            background-tint: transparent;
            scrollbar-size-vertical: 1;
            & > .option-list--option { padding: 0 1; }
            & > .option-list--option-highlighted {
                color: $foreground;
                background: $primary 25%;
                text-style: bold;
            }
        }
        OptionList:nocolor > .option-list--option-highlighted { text-style: reverse; }
        Input, Input:focus { padding: 0 1; background: $panel; background-tint: transparent; }
        Input > .input--placeholder { color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def action_close(self) -> None:
        self.answer(None)

    def answer(self, answer: Answer | None) -> None:
        """A second click or key may arrive after the dialog has closed, and must not close another."""
        if self.app.screen is self:
            self.dismiss(answer)


class LineInput(Input):
    """An input whose cursor needs no timer, and whose keys act in the order typed."""

    BINDINGS: ClassVar[list[BindingType]] = in_typed_order(Input.BINDINGS)

    def __init__(self, placeholder: str, value: str = "") -> None:
        super().__init__(value, placeholder=placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def write(self, text: str) -> None:
        self.replace(one_line(text) if not text.isprintable() else text, *self.selection)
