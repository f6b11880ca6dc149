"""A searchable list: of conversations, themes, workflows or actions."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from codewave.base.values import dataclass
from codewave.tui.dialogs.base import LineInput, ListDialog
from codewave.tui.text import one_line

MAX_ROWS = 200
# The border, the padding and the scrollbar.
_FRAME_WIDTH = 9
_ROWS_AROUND_LIST = 10


@dataclass(frozen=True)
class Pick:
    id: str
    title: str
    note: str = ""
    other_words: str = ""

    def matches(self, words: list[str]) -> bool:
        text = f"{self.title} {self.note} {self.id} {self.other_words}".casefold()
        return all(word in text for word in words)

    def is_named(self, typed: str) -> bool:
        return bool(typed) and (typed == self.title.casefold() or f"/{typed}" in self.note.split())


class Picker(ListDialog[str]):
    """Answers with the id of the chosen row. `preview` hears of each row that the cursor reaches."""

    DEFAULT_CSS = """
    /* At the top, the search line stays put while the list shrinks. */
    Picker { align: center top; }
    Picker #frame { margin-top: 2; }
    Picker #frame OptionList { margin-top: 1; text-wrap: nowrap; text-overflow: clip; }
    """
    row_width, most_rows = 75, 30

    def __init__(
        self,
        title: str,
        picks: Sequence[Pick],
        current: str | None = None,
        preview: Callable[[str], object] | None = None,
        query: str = "",
    ) -> None:
        super().__init__(title, "↑↓ move · Enter choose · Esc close")
        self._title, self._picks, self._current, self._preview = title, picks, current, preview
        self._search = LineInput("Type to search", query)
        self._listed_for: str | None = None
        self._offered: Sequence[Pick] = ()

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self._search, self.choices)

    async def on_mount(self) -> None:
        await self.narrow_soon()

    def on_resize(self) -> None:
        self.choices.styles.max_height = max(3, min(self.most_rows, self.app.size.height - _ROWS_AROUND_LIST))
        for number, pick in enumerate(self._offered):
            self.choices.replace_option_prompt_at_index(number, self._row(pick))
        self.call_after_refresh(self.choices.scroll_to_highlight)

    async def on_input_changed(self) -> None:
        await self.narrow_soon()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if self._preview and event.option_id and self.is_active:
            self._preview(event.option_id)

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.prevent_default()  # A click means its row, even if the list is about to narrow.
        self.answer(event.option_id)

    async def action_move(self, motion: str) -> None:
        await self.narrow()
        await super().action_move(motion)

    async def action_choose(self) -> None:
        await self.narrow()
        if option := self.choices.highlighted_option:
            self.answer(option.id)

    async def narrow_soon(self) -> None:
        await self.narrow()

    async def narrow(self) -> None:
        if self._search.value == self._listed_for:
            return
        self._listed_for = self._search.value
        words = self._search.value.casefold().split()
        found, typed = [pick for pick in self._picks if pick.matches(words)], " ".join(words)
        self.offer(sorted(found, key=lambda pick: not pick.is_named(typed))[:MAX_ROWS])

    def offer(self, found: Sequence[Pick]) -> None:
        if found:
            self._offered = found
            self.choices.set_options(Option(self._row(pick), pick.id) for pick in found)
            self.choices.highlighted = next(
                (n for n, pick in enumerate(found) if pick.id == self._current), 0
            )
        else:
            self.say("Nothing matches")

    def say(self, remark: str) -> None:
        self._offered = ()
        self.choices.set_options([Option(remark, disabled=True)])

    def fitted(self, title: str, room: int) -> str:
        """What is still longer than `room` loses its end."""
        return one_line(title)

    def _row(self, pick: Pick) -> Content:
        room = max(8, min(self.row_width, self.app.size.width - _FRAME_WIDTH) - cell_len(pick.note) - 2)
        title = Content(self.fitted(pick.title, room)).truncate(room, ellipsis=True, pad=True)
        return Content.assemble(title, "  ", (pick.note, "$text-muted"))
