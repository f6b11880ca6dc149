"""What the dialogs share: their looks, and Esc."""

from typing import TypeVar

from textual import events
from textual.containers import VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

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
    BINDINGS = in_typed_order([("escape", "close")])
    # Set where the Enter that ends a typed line must not answer. The line then goes to the prompt.
    closes_on_typing = False

    def __init__(self, title: str = "", keys: str = "") -> None:
        super().__init__()
        self.frame = VerticalGroup(id="frame")
        self.frame.border_title, self.frame.border_subtitle = Content(title), keys

    async def take(self, event: events.Key | events.Paste) -> bool:
        """Gets each key and paste first, and says whether it has dealt with it."""
        return False

    def action_close(self) -> None:
        self.answer(None)

    def answer(self, answer: Answer | None) -> None:
        """A second click or key may arrive after the dialog has closed, and must not close another."""
        if self.app.screen is self:
            self.dismiss(answer)


class ListDialog(Dialog[Answer]):
    """A subclass shows `choices`, and has an `action_choose`. Until it is `_armed`, no key moves."""

    _armed = True
    BINDINGS = in_typed_order(
        [
            ("enter", "choose"),
            ("up", "move('cursor_up')"),
            ("down", "move('cursor_down')"),
            ("pageup", "page(-1)"),
            ("pagedown", "page(1)"),
        ]
    )

    def __init__(self, title: str, keys: str = "", *choices: Option | str) -> None:
        super().__init__(title, keys)
        self.choices = OptionList(*choices)
        self.choices.can_focus = self.AUTO_FOCUS == "OptionList"

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        await self.run_action("choose")

    async def action_move(self, motion: str) -> None:
        if self._armed:
            await self.choices.run_action(motion)

    def action_page(self, direction: int) -> object:
        return self.action_move("page_up" if direction < 0 else "page_down")


class LineInput(Input):
    """An input whose cursor needs no timer, and whose keys act in the order typed."""

    BINDINGS = in_typed_order(Input.BINDINGS)

    def __init__(self, placeholder: str, value: str = "") -> None:
        super().__init__(value, placeholder=placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def write(self, text: str) -> None:
        self.replace(one_line(text) if not text.isprintable() else text, *self.selection)

    def take_text(self, event: events.Event) -> bool:
        """Text is written at once. In the input's own queue, the Enter after it would overtake it."""
        match event:
            case events.Paste(text=text) | events.Key(is_printable=True, character=str(text)) if text:
                self.write(text)
                return True
        return False
