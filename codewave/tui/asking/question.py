"""A question with numbered choices. Its holder hands it the keys, so that they act in the order typed."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.tui.asking.pagers import MarkdownPager, Pager, Prose
from codewave.tui.dialogs.base import LineInput
from codewave.tui.pauses import STRAGGLER_SECONDS
from codewave.tui.text import on_one_line, safe

Answer = TypeVar("Answer")

# A key that comes sooner than a person can react to a question was meant for something else.
REACTION_SECONDS = 0.4
# A number that more text follows so soon is the start of a sentence, or of an unmarked paste.
NUMBER_SECONDS = STRAGGLER_SECONDS

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Choice(Generic[Answer]):
    """`answer` gets the `texts` as the person left them. They may edit them, and do if it `needs_text`.

    One with a `toggle` answers nothing, and takes the label that this gives.
    """

    label: Content
    answer: Callable[[tuple[str, ...]], Answer]
    texts: tuple[str, ...] = ()
    placeholder: str = ""
    needs_text: bool = False
    toggle: Callable[[], Content] | None = None


@dataclass(frozen=True)
class Form(Generic[Answer]):
    title: str
    subject: Pager | MarkdownPager
    remarks: Sequence[str]
    choices: Sequence[Choice[Answer]]


class _Row(HorizontalGroup):
    def __init__(self, number: int, label: Content, clicked: Callable[[], object]) -> None:
        self.label = Static(label, classes="label")
        super().__init__(Static(f"{number}." if number < 10 else "", classes="number"), self.label)
        self._clicked = clicked

    def on_click(self) -> None:
        self.app.call_later(self._clicked)


class Question(VerticalGroup, Generic[Answer]):
    """If `submit` fails, the question stays with the reason. One that is `invited` takes keys at once."""

    DEFAULT_CSS = """
    Question {
        background: $surface;
        border: round $warning;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        &.whole { height: 1fr; }
        &.whole > .about { height: 1fr; max-height: 100vh; }
        _Row { padding: 0 1; }
        _Row.current { background: $primary 25%; text-style: bold; }
        _Row.current:nocolor Static { text-style: reverse; }
        .number { width: 3; color: $text-muted; }
        .label { width: 1fr; }
        .problem { display: none; padding: 0 1; max-height: 4; color: $error; }
        LineInput, LineInput:focus {
            display: none; padding: 0 1 0 4; background: $panel; background-tint: transparent;
        }
        LineInput > .input--placeholder { color: $text-muted; }
    }
    """

    def __init__(
        self, form: Form[Answer], submit: Callable[[Answer], Awaitable[object]], whole_key: str, invited: bool
    ) -> None:
        super().__init__()
        self.border_title = Content(form.title)
        self._choices, self._submit, self._whole_key, self._armed = form.choices, submit, whole_key, invited
        self._subject = form.subject.add_class("about")
        self._remarks = Prose([(line, "quiet") for line in form.remarks])
        self._remarks.display = bool(form.remarks)
        self._rows = [
            _Row(index + 1, choice.label, partial(self._click, index))
            for index, choice in enumerate(form.choices)
        ]
        self._line, self._problem = LineInput(""), Static(classes="problem")
        self._cursor = 0
        self._texts: list[str] = []
        self._editing: int | None = None
        self._is_submitting = False
        # The digit that is about to answer.
        self.held = ""

    @property
    def takes_text(self) -> bool:
        return self._editing is not None

    def compose(self) -> ComposeResult:
        yield from (self._subject, self._remarks, *self._rows, self._line, self._problem)

    def on_mount(self) -> None:
        self._present()
        if not self._armed:
            self.set_timer(REACTION_SECONDS, self._arm)

    def toggle_whole(self) -> None:
        self.toggle_class("whole")
        self._present()

    def write(self, text: str, *, is_pasted: bool) -> bool:
        """Whether the text was meant for the question. If not, neither was the digit that is `held`."""
        numbers = [str(number + 1) for number in range(min(9, len(self._choices)))]
        if self.takes_text:
            self._line.write(text)
        elif is_pasted or self.held or not self._armed:
            return False
        elif text == " " and (toggle := self._choices[self._cursor].toggle):
            self._rows[self._cursor].label.update(toggle())
        elif text not in numbers:
            return False
        elif self._point_at(numbers.index(text)).needs_text:
            self._begin_editing()
        else:
            self.held = text
            # Through the app's queue, so that keys which came in time go first.
            self.set_timer(NUMBER_SECONDS, lambda: self.app.call_later(self._choose_held))
        return True

    async def press(self, key: str) -> bool:
        """Whether the key, which is no text, was one of the question's."""
        self.held = ""
        match key:
            case "pageup" | "pagedown" if self.has_class("whole"):
                self._turn_page(-1 if key == "pageup" else 1)
            case "enter" | "up" | "down" | "right" if not self._armed:
                pass
            case "enter":
                await self._choose()
            case "escape" if self.takes_text:
                self._edit(None)
            case "up" | "down":
                if not self.takes_text:
                    self._point_at((self._cursor + (1 if key == "down" else -1)) % len(self._choices))
            case "right" if not self.takes_text:
                editable = [n for n, each in enumerate(self._choices) if each.texts and not each.needs_text]
                if editable:
                    self._point_at(self._cursor if self._cursor in editable else editable[-1])
                    self._begin_editing()
            case _:
                return False
        return True

    async def _click(self, index: int) -> None:
        if self._armed and self.is_attached:
            self.held = ""
            if self.takes_text and index != self._cursor:
                self._edit(None)
            self._point_at(index)
            await self._choose()

    async def _choose_held(self) -> None:
        if self.held and self.is_attached:
            self.held = ""
            await self._choose()

    async def _choose(self) -> None:
        choice = self._choices[self._cursor]
        if self._editing is None:
            if choice.needs_text:
                self._begin_editing()
            elif choice.toggle:
                self._rows[self._cursor].label.update(choice.toggle())
            else:
                await self._answer(choice.answer(choice.texts))
            return
        if self._line.value != on_one_line(self._texts[self._editing]):
            self._texts[self._editing] = self._line.value.strip()
        if self._editing + 1 < len(self._texts):
            self._edit(self._editing + 1)
        else:
            await self._answer(choice.answer(tuple(self._texts)))

    async def _answer(self, answer: Answer) -> None:
        if self._is_submitting:
            return
        self._is_submitting = True
        try:
            await self._submit(answer)
        except CodeWaveError as error:
            self._is_submitting = False
            if self.takes_text:
                self._edit(0)
            self._problem.update(Content(safe(str(error))))
            self._problem.display = True

    def _begin_editing(self) -> None:
        choice = self._choices[self._cursor]
        self._texts, self._line.placeholder = list(choice.texts), choice.placeholder
        self._edit(0)

    def _edit(self, index: int | None) -> None:
        self._editing = index
        self._line.display, self._problem.display = index is not None, False
        if index is not None:
            self._line.value = on_one_line(self._texts[index])
            self._line.cursor_position = len(self._line.value)
        self.screen.set_focus(None if index is None else self._line)
        self._show_keys()

    def _point_at(self, index: int) -> Choice[Answer]:
        self._cursor = index
        first = max(0, min(index - _ROWS_SHOWN // 2, len(self._rows) - _ROWS_SHOWN))
        for number, row in enumerate(self._rows):
            row.display = first <= number < first + _ROWS_SHOWN
            row.set_class(number == index, "current")
        return self._choices[index]

    def _turn_page(self, direction: int) -> None:
        """Through the subject, and on through the remarks."""
        is_past_subject = self._remarks.scroll_y or (direction > 0 and self._subject.is_read)
        (self._remarks if is_past_subject else self._subject).turn_page(direction)

    def _arm(self) -> None:
        self._armed = True
        self._show_keys()

    def _present(self) -> None:
        is_whole = self.has_class("whole")
        for pager in (self._subject, self._remarks):
            pager.present(is_whole, "PageDown" if is_whole else f"{self._whole_key} shows all")
        self._point_at(self._cursor)
        self._show_keys()

    def _show_keys(self) -> None:
        if self._editing is not None:
            place = f"{self._editing + 1} of {len(self._texts)} · " * (len(self._texts) > 1)
            verb = "next" if self._editing + 1 < len(self._texts) else "answer"
            self.border_subtitle = f"{place}Enter {verb} · Esc go back"
        elif self._armed:
            whole = f"{self._whole_key} show {'less' if self.has_class('whole') else 'all'}"
            count = len(self._choices)
            keys = f"1-{count} or ↑↓" if count < 10 else f"{count} choices: ↑↓"
            self.border_subtitle = f"{keys} Enter choose · {whole} · Esc decide later"
