"""Finding one's way in code: by search and by language server. What they need is imported on first use."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from codewave.base.values import dataclass
from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.protocol import languages
from codewave.protocol.languages import Place
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.panes import Panes
from codewave.tui.files.trusting import with_trust
from codewave.tui.reporter import Reporter
from codewave.tui.text import shortened

if TYPE_CHECKING:
    from codewave.files.searching import Query
    from codewave.tui.files.editor.buffer import Buffer

_MAX_STEPS_BACK = 100
_NOTE_COLUMNS = 34
_SIGNS = {"error": "✗", "warning": "!", "hint": "·"}


@dataclass
class Navigating:
    """`current` raises if no file is open. No key waits for a server."""

    conversations: Conversations
    panes: Panes
    ui: Reporter
    current: Callable[[], "Buffer"]
    _left: list[Place] = field(default_factory=list)
    _last_search: "Query | None" = None

    async def search(self, text: str) -> None:
        from codewave.files.searching import Hit, Query
        from codewave.tui.files.search import SearchDialog

        if not text and self.panes.in_use == "editor":
            text = (selected := self.current().area.selected_text) * selected.isprintable()
        asked = Query(text) if text or not self._last_search else self._last_search
        dialog = SearchDialog(self.panes.root, asked, self.conversations.request)

        async def open_hit(hit: Hit) -> None:
            self._last_search = dialog.asked
            await self._go(Place(hit.path, hit.line - 1, hit.column))

        await self.ui.pick(dialog, open_hit)

    async def replace(self) -> None:
        from codewave.tui.files.editor.popups import ReplaceBar

        area = self.current().area
        await self.panes.enter("editor")
        await self.ui.pick(ReplaceBar(area, area.selected_text * area.selected_text.isprintable()))

    def definition(self) -> None:
        self._start(partial(self._find, "definition"))

    def references(self) -> None:
        self._start(partial(self._find, "references"))

    def symbols(self) -> None:
        self._start(self._list_symbols)

    def hover(self) -> None:
        self._start(self._hover)

    def complete(self) -> None:
        self._start(self._complete)

    def problems(self) -> None:
        self._start(self._list_problems)

    async def back(self) -> None:
        if not self._left:
            raise UsageError("There is no jump to go back from.")
        await self._open(self._left.pop())

    def _start(self, work: "Callable[[Buffer, Callable[[], bool]], Awaitable[None]]") -> None:
        """The work also gets a test for whether the person is still where they asked."""
        buffer = self.current()

        def where() -> object:
            is_in_front = self.panes.editor and self.panes.editor.current is buffer
            return is_in_front, self.panes.in_use, buffer.area.cursor_location, buffer.area.text

        async def ask() -> None:
            then = where()
            await work(buffer, lambda: where() == then and len(self.panes.app.screen_stack) == 1)

        self.ui.start(with_trust(self.conversations, self.ui, ask))

    async def _find(
        self, kind: Literal["definition", "references"], buffer: "Buffer", is_wanted: Callable[[], bool]
    ) -> None:
        request = languages.FindPlaces(kind, buffer.document, *buffer.area.cursor_location)
        if not (places := await self.conversations.request(request)):
            raise UsageError(f"The language server finds no {kind} there.")
        if is_wanted():
            is_plain = kind == "definition" and len(places) == 1
            await (
                self._go(places[0]) if is_plain else self._offer(kind.capitalize(), places, with_files=True)
            )

    async def _list_symbols(self, buffer: "Buffer", is_wanted: Callable[[], bool]) -> None:
        if not (places := await self.conversations.request(languages.ListSymbols(buffer.document))):
            raise UsageError("The language server finds no symbol in this file.")
        if is_wanted():
            await self._offer("Symbols", places)

    async def _list_problems(self, buffer: "Buffer", is_wanted: Callable[[], bool]) -> None:
        places, is_checked = [], False
        for each in dict.fromkeys((buffer, *(self.panes.editor.buffers if self.panes.editor else ()))):
            problems = await self.conversations.request(languages.ListProblems(each.document))
            is_checked |= problems is not None
            places += [
                Place(each.path, p.line, p.column, f"{_SIGNS[p.severity]} {p.message}")
                for p in problems or ()
            ]
        if not is_checked:
            raise UsageError("No language server has checked the open files.", "/languages tells why.")
        if not places:
            self.panes.notify("No problems in the open files.")
        elif is_wanted():
            await self._offer("Problems in the open files", places, with_files=True)

    async def _hover(self, buffer: "Buffer", is_wanted: Callable[[], bool]) -> None:
        from codewave.tui.files.editor.popups import Hover

        row, column = buffer.area.cursor_location
        if not (text := await self.conversations.request(languages.GetHover(buffer.document, row, column))):
            raise UsageError("The language server knows nothing of that.")
        if is_wanted():
            await self.ui.pick(Hover(f"{buffer.path.name}:{row + 1}", text))

    async def _complete(self, buffer: "Buffer", is_wanted: Callable[[], bool]) -> None:
        from codewave.tui.files.editor.popups import Completions

        area, (row, column) = buffer.area, buffer.area.cursor_location
        if not (
            found := await self.conversations.request(languages.ListCompletions(buffer.document, row, column))
        ):
            raise UsageError("The language server has nothing to offer there.")

        async def insert(place: str) -> None:
            chosen = found[int(place)]
            area.move_cursor((row, min(chosen.start, column)))
            area.move_cursor((row, column), select=True)
            area.write(chosen.text)

        if is_wanted():
            before = area.document[row][:column]
            typed = before[len(re.sub(r"\w*$", "", before)) :]
            await self.ui.pick(Completions(found, typed, area.cursor_screen_offset), insert)

    async def _offer(self, title: str, places: Sequence[Place], *, with_files: bool = False) -> None:
        def note(path: Path, line: int) -> str:
            return (
                shortened(f"{shown(self.panes.root, path)}:{line}", _NOTE_COLUMNS)
                if with_files
                else str(line)
            )

        picks = [Pick(str(n), each.label, note(each.path, each.line + 1)) for n, each in enumerate(places)]
        await self.ui.pick(Picker(title, picks), lambda number: self._go(places[int(number)]))

    async def _go(self, place: Place) -> None:
        if self.panes.editor and (here := self.panes.editor.current):
            self._left = [*self._left[-_MAX_STEPS_BACK:], Place(here.path, *here.area.cursor_location)]
        await self._open(place)

    async def _open(self, place: Place) -> None:
        await self.panes.open_file(place.path, place.line + 1)
        area = self.current().area
        area.move_cursor(area.clamp_visitable((place.line, place.column)))
