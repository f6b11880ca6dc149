"""A dialog that shows one question after another, each with a line to type in and rows to choose from."""

from collections.abc import Callable, Sequence

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.tui.asking.question import REACTION_SECONDS
from codewave.tui.dialogs.base import LineInput, ListDialog
from codewave.tui.dialogs.picker import MAX_ROWS
from codewave.tui.keymap import in_typed_order
from codewave.tui.prompt.box import PromptBox
from codewave.tui.text import one_line, safe

_TITLE_WIDTH = 30


@dataclass(frozen=True)
class Row:
    title: str
    act: Callable[[], object]
    note: str = ""


@dataclass(frozen=True)
class Page:
    """With `use`, what is typed narrows the rows, or is the answer itself. Without, it is for the prompt."""

    text: str
    rows: Sequence[Row] = ()
    use: Callable[[str], object] | None = None
    placeholder: str = ""
    secret: bool = False
    problem: str = ""
    for_prompt: str = "!/"


class _Line(LineInput):
    """The app hands it every typed character and paste, in order."""

    def __init__(self, intercept: Callable[[str], bool]) -> None:
        super().__init__("")
        self._intercept = intercept

    def write(self, text: str) -> None:
        if not self._intercept(text):
            super().write(text.strip() if len(text) > 1 else text)


class PagedDialog(ListDialog[str]):
    """A subclass gives the first page, and each row's action shows the next or answers."""

    _armed = False
    AUTO_FOCUS = "_Line"
    DEFAULT_CSS = """
    PagedDialog {
        #frame { width: 76; }
        Static { padding: 0 1; }
        #problem { margin-top: 1; color: $error; max-height: 7; }
        _Line { margin-top: 1; }
        _Line.idle, _Line.idle:focus { height: 0; margin: 0; }
        #frame OptionList { margin-top: 1; max-height: 12; text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    BINDINGS = in_typed_order([("shift+tab", "start_over")])

    def __init__(self, title: str, has_prompt: bool) -> None:
        super().__init__(title)
        self.has_prompt = has_prompt
        self._text, self._problem = Static(), Static(id="problem")
        self._line = _Line(self._hand_to_prompt)
        self._page = self._first = Page("")
        self._rows: list[Row] = []
        self._listed_for: str | None = None

    def first_page(self) -> Page:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self._text, self._problem, self._line, self.choices)

    def on_mount(self) -> None:
        self.set_focus(self._line)
        self._first = self.first_page()
        self.show(self._first)
        self.set_timer(REACTION_SECONDS, self._arm)

    def show(self, page: Page) -> None:
        self._page, self._listed_for = page, None
        self._text.update(Content(safe(page.text)))
        self._complain(page.problem)
        self._line.value, self._line.placeholder, self._line.password = "", page.placeholder, page.secret
        self._line.set_class(page.use is None, "idle")
        self._narrow()
        self._show_keys()

    async def action_move(self, motion: str) -> None:
        self._narrow()
        await super().action_move(motion)

    def action_start_over(self) -> None:
        self.workers.cancel_node(self)
        self.show(self._first)

    def action_choose(self) -> None:
        if not self._armed:
            return
        self._narrow()
        try:
            if self._rows:
                self._rows[self.choices.highlighted or 0].act()
            elif self._page.use and (typed := self._line.value.strip()):
                self._page.use(typed)
        except CodeWaveError as error:
            self._complain(str(error))

    def _hand_to_prompt(self, text: str) -> bool:
        if not self.has_prompt:
            return self._page.use is None
        is_answer = self._page.use and (self._line.value or text[0] not in self._page.for_prompt)
        # Past the first page, a stray letter must not throw away what was entered.
        is_stray = self._page is not self._first and text[0] not in self._page.for_prompt
        if is_answer or is_stray:
            return not is_answer
        self.answer(None)
        for box in self.app.query(PromptBox):
            box.take_focus()
            box.type(text)
        return True

    @on(Input.Changed)
    def _narrow(self) -> None:
        typed, use = self._line.value.strip(), self._page.use
        if typed == self._listed_for:
            return
        self._listed_for, words = typed, typed.casefold().split()
        found = [row for row in self._page.rows if all(word in row.title.casefold() for word in words)]
        self._rows = sorted(found, key=lambda row: row.title != typed)[:MAX_ROWS]
        if use and typed and self._page.rows and not (self._rows and self._rows[0].title == typed):
            self._rows.append(Row(typed, lambda: use(typed), "as typed"))
        self.choices.set_options(map(_option, self._rows))
        self.choices.display = bool(self._rows)
        self.choices.highlighted = 0

    def _complain(self, problem: str) -> None:
        self._problem.update(Content(one_line(problem)))
        self._problem.display = bool(problem)

    @on(OptionList.OptionSelected)  # A click is never typing.
    def _arm(self) -> None:
        self._armed = True
        self._show_keys()

    def _show_keys(self) -> None:
        enter = "↑↓ move · Enter choose · " if self._page.rows else "Enter go on · " if self._page.use else ""
        back = "" if self._page is self._first else "Shift-Tab start over · "
        self.frame.border_subtitle = f"{enter if self._armed else ''}{back}Esc skip"


def _option(row: Row) -> Option:
    title = one_line(row.title).ljust(_TITLE_WIDTH)
    return Option(Content.assemble(title, (f"  {one_line(row.note)}".rstrip(), "$text-muted")))
