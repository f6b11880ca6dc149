"""A question with a few answers, and one that takes a line of text."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.files.diff_view import DiffView
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import one_line, shortened

MAX_NAMED = 5


class Question(Dialog[str]):
    """`answers` maps each id to its words. "Go back" is added, and answers None."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    Question {
        #frame { width: 72; }
        Static { margin-bottom: 1; padding: 0 1; max-height: 10; }
        DiffView { margin-bottom: 1; height: auto; max-height: 30vh; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_typed_order(
        [
            ("enter", "choose"),
            ("up", "move('cursor_up')"),
            ("down", "move('cursor_down')"),
            ("pageup", "page(-1)"),
            ("pagedown", "page(1)"),
        ]
    )

    def __init__(
        self, title: str, text: Content, answers: Mapping[str, str], *, risky: bool = False, diff: str = ""
    ) -> None:
        """Where the first answer is `risky`, the cursor begins on "Go back"."""
        super().__init__()
        self._title, self._text = title, text
        self._diff = DiffView(diff)
        self._diff.display = bool(diff)
        self._answers = OptionList(*(Option(Content(words), id) for id, words in answers.items()), "Go back")
        self._answers.highlighted = len(answers) if risky else 0

    def compose(self) -> ComposeResult:
        with VerticalGroup(id="frame") as frame:
            frame.border_title = Content(one_line(self._title))
            scrolling = "PageDown scroll · " * self._diff.display
            frame.border_subtitle = f"{scrolling}↑↓ move · Enter choose · Esc go back"
            yield Static(self._text)
            yield self._diff
            yield self._answers

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if option := self._answers.highlighted_option:
            self.answer(option.id)

    async def action_move(self, motion: str) -> None:
        await self._answers.run_action(motion)

    def action_page(self, direction: int) -> None:
        self._diff.turn_page(direction)


class LineQuestion(Dialog[str]):
    DEFAULT_CSS = "LineQuestion #frame { width: 44; }"
    BINDINGS: ClassVar[list[BindingType]] = in_typed_order([("enter", "choose")])

    def __init__(self, title: str, placeholder: str) -> None:
        super().__init__()
        self._title, self._input = title, LineInput(placeholder)

    def compose(self) -> ComposeResult:
        with VerticalGroup(id="frame") as frame:
            frame.border_title = self._title
            frame.border_subtitle = "Enter go · Esc close"
            yield self._input

    def action_choose(self) -> None:
        self.answer(self._input.value.strip())


def listed(names: list[str]) -> Content:
    rows = [Content.assemble(("• ", "$primary"), shortened(name, 60)) for name in names[:MAX_NAMED]]
    if len(names) > MAX_NAMED:
        rows.append(Content.styled(f"  and {len(names) - MAX_NAMED:,} more", "$text-muted"))
    return Content("\n").join(rows)
