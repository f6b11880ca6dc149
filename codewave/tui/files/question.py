"""A question with a few answers, and one that takes a line of text."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static
from textual.widgets.option_list import Option

from codewave.tui.dialogs.base import Dialog, LineInput, ListDialog
from codewave.tui.files.diff_view import DiffView
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import one_line, shortened

MAX_NAMED = 5


class Question(ListDialog[str]):
    """`answers` maps each id to its words. "Go back" is added, and answers None."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    Question {
        #frame { width: 72; }
        Static { margin-bottom: 1; padding: 0 1; max-height: 10; }
        DiffView { margin-bottom: 1; height: auto; max-height: 30vh; }
    }
    """

    names_files = False

    def __init__(
        self, title: str, text: Content, answers: Mapping[str, str], *, risky: bool = False, diff: str = ""
    ) -> None:
        """Where the first answer is `risky`, the cursor begins on "Go back"."""
        keys = "PageDown scroll · " * bool(diff) + "↑↓ move · Enter choose · Esc go back"
        options = (Option(Content(words), id) for id, words in answers.items())
        super().__init__(one_line(title), keys, *options, "Go back")
        self._text, self._diff = text, DiffView(diff, headings=self.names_files)
        self._diff.display = bool(diff)
        self.choices.highlighted = len(answers) if risky else 0

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (Static(self._text), self._diff, self.choices)

    def action_choose(self) -> None:
        if option := self.choices.highlighted_option:
            self.answer(option.id)

    def action_page(self, direction: int) -> None:
        self._diff.turn_page(direction)


class WideQuestion(Question):
    """About a diff of several files."""

    DEFAULT_CSS = "WideQuestion { #frame { width: 160; } DiffView { max-height: 45vh; } }"
    names_files = True


class LineQuestion(Dialog[str]):
    """An empty line is answered as one space."""

    DEFAULT_CSS = "LineQuestion #frame { width: 44; }"
    BINDINGS = in_typed_order([("enter", "choose")])

    def __init__(self, title: str, placeholder: str, value: str = "") -> None:
        super().__init__(one_line(title), "Enter go · Esc close")
        self._input = LineInput(placeholder, value)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield self._input

    def action_choose(self) -> None:
        self.answer(self._input.value.strip() or " ")


def listed(names: list[str]) -> Content:
    rows = [Content.assemble(("• ", "$primary"), shortened(name, 60)) for name in names[:MAX_NAMED]]
    if len(names) > MAX_NAMED:
        rows.append(Content.styled(f"  and {len(names) - MAX_NAMED:,} more", "$text-muted"))
    return Content("\n").join(rows)
