"""`/search`: finds text in the project as it is typed, and replaces it after showing the diff."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import Label, Static

from codewave.errors import CodeWaveError, FileError
from codewave.files.disk import shown
from codewave.files.reading import Stopped, in_thread, open_text
from codewave.files.searching import Hit, Query, hits, replacements
from codewave.protocol.review import RewriteFiles
from codewave.tui.chat.diffs import DiffLine, read_diff
from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.files.diff_view import DiffChooser
from codewave.tui.files.question import WideQuestion
from codewave.tui.keymap import in_typed_order
from codewave.tui.rows import Chooser
from codewave.tui.text import counted, safe, shortened

MAX_HITS = 2000
_LINES_AROUND = 30
_SECONDS_BETWEEN_DRAWS = 0.05


class SearchDialog(Dialog[Hit]):
    DEFAULT_CSS = """
    SearchDialog {
        #frame { width: 160; height: 100%; max-height: 60; padding: 0 1; }
        Label { width: 9; padding-left: 1; color: $text-muted; }
        #frame LineInput { width: 1fr; padding: 0 1; }
        #news { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        Chooser { height: 1fr; & > .cursor { background: $primary 25%; } }
        DiffView { height: 1fr; border-top: solid $foreground 20%; }
    }
    """
    BINDINGS = in_typed_order(
        [
            ("enter", "choose"),
            ("up", "move(-1)"),
            ("down", "move(1)"),
            ("pageup", "move(-10)"),
            ("pagedown", "move(10)"),
            ("tab", "field(1)"),
            ("shift+tab", "field(-1)"),
            ("ctrl+r", "regex"),
        ]
    )

    def __init__(
        self, root: Path, asked: Query, rewrite: Callable[[RewriteFiles], Awaitable[object]]
    ) -> None:
        super().__init__(
            "Search the project", "↑↓ move · Enter open · Tab next field · Ctrl-R regex · Esc close"
        )
        self._root, self._rewrite, self._is_regex = root, rewrite, asked.is_regex
        self._fields = {
            "Find": LineInput("A capital letter makes case count", asked.text),
            "In": LineInput("All files, or such as *.py, src, !tests", asked.files),
            "Replace": LineInput("Enter here shows the diff first"),
        }
        self._news, self._hits, self._preview = Static(id="news"), Chooser(self._draw), DiffChooser()
        self._hits.can_focus = self._preview.can_focus = False
        self._preview.always_marks = True
        self._searched: Query | None = None
        self._has_news, self._has_ended = asyncio.Event(), asyncio.Event()

    @property
    def asked(self) -> Query:
        return Query(self._fields["Find"].value, self._is_regex, self._fields["In"].value)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (HorizontalGroup(Label(name), field) for name, field in self._fields.items())
            yield from (self._news, self._hits, self._preview)

    def on_mount(self) -> None:
        self._search_again()

    def on_chooser_clicked(self, event: Chooser.Clicked) -> None:
        if event.times > 1:
            self.answer(self._hits.chosen)

    def action_move(self, step: int) -> None:
        self._hits.action_move(step)

    def action_field(self, step: int) -> None:
        fields = list(self._fields.values())
        place = next((n for n, field in enumerate(fields) if field is self.focused), 0)
        self.set_focus(fields[(place + step) % len(fields)])

    def action_regex(self) -> None:
        self._is_regex = not self._is_regex
        self._search_again()

    def action_choose(self) -> None:
        self._search_again()
        is_replacing = self.focused is self._fields["Replace"]
        work = self._offer_replacing if is_replacing and self.asked.text else self._open_first
        self.run_worker(work, exclusive=True, group="choose")  # type: ignore[arg-type]

    @on(LineInput.Changed)
    def _search_again(self) -> None:
        if self.asked != self._searched:
            self._searched, self._has_news, self._has_ended = self.asked, asyncio.Event(), asyncio.Event()
            self._hits.cursor = 0
            self._hits.show([])
            self.run_worker(self._search, exclusive=True, group="search")  # type: ignore[arg-type]

    async def _open_first(self) -> None:
        await self._has_news.wait()
        if self._hits.chosen:
            self.answer(self._hits.chosen)

    async def _search(self) -> None:
        asked, found, has_news, has_ended = self.asked, list[Hit](), self._has_news, self._has_ended

        def collect(stopped: Stopped) -> None:
            for hit in itertools.islice(hits(self._root, asked, stopped), MAX_HITS if asked.text else 0):
                found.append(hit)

        searching = asyncio.create_task(in_thread(collect))
        try:
            while not searching.done():
                await asyncio.wait([searching], timeout=_SECONDS_BETWEEN_DRAWS)
                self._show(found.copy(), searching.done())
                if found:
                    has_news.set()
            searching.result()
        except CodeWaveError as error:
            self._say(error.cause, "$error")
        finally:
            has_news.set()
            has_ended.set()
            searching.cancel()
            await asyncio.gather(searching, return_exceptions=True)

    def _show(self, found: list[Hit], is_done: bool) -> None:
        if len(found) != len(self._hits.rows) or not found:
            found.sort(key=lambda hit: (str(hit.path), hit.line))
            self._hits.replace(found, lambda was, now: bool(self._hits.cursor) and was is now)
            self._hits.reveal_cursor()
            self._look_at_chosen()
        count = f"{counted(len(found), 'line')} in {counted(len({hit.path for hit in found}), 'file')}"
        words = f"The first {count}" if len(found) == MAX_HITS else count if found else "Nothing matches"
        self._say((words if is_done else f"Searching… {count}") * bool(self.asked.text))

    def _say(self, text: str, colour: str = "$text-muted") -> None:
        kind = "Regular expression  " * self._is_regex
        self._news.update(Content.assemble((kind, "$primary"), (safe(text), colour)), layout=False)

    @on(Chooser.Moved)
    def _look_at_chosen(self) -> None:
        self.run_worker(self._look, exclusive=True, group="look")  # type: ignore[arg-type]

    async def _look(self) -> None:
        lines = await asyncio.to_thread(_around, hit) if (hit := self._hits.chosen) else []
        self._preview.show(lines)
        if (
            hit
            and (row := next((n for n, line in enumerate(lines) if line.new == hit.line), None)) is not None
        ):
            self._preview.go_to(row, above=max(1, self._preview.size.height // 2))

    async def _offer_replacing(self) -> None:
        asked, new = self.asked, self._fields["Replace"].value
        # The search's count would overwrite what is said here, an error too.
        await self._has_ended.wait()
        self._say("Working out the changes…")
        try:
            rewrites, diff = await in_thread(lambda stopped: replacements(self._root, asked, new, stopped))
            self._say("" if rewrites else "That would change nothing.")
            title, text = (
                f"Replace in {counted(len(rewrites), 'file')}?",
                "Until the next prompt, /rewind undoes it.",
            )
            question = WideQuestion(title, Content(text), {"yes": "Replace"}, diff=diff)
            answer = await self.app.push_screen_wait(question) if rewrites else None
            if answer:
                await self._rewrite(RewriteFiles(tuple(rewrites)))
                self.app.notify(f"Replaced in {counted(len(rewrites), 'file')}.")
                self.answer(None)
        except CodeWaveError as error:
            self._say(str(error), "$error")

    def _draw(self, hit: Hit, width: int) -> Content:
        place = shortened(f"{shown(self._root, hit.path)}:{hit.line}", width // 2)
        before, room = safe(hit.text[: hit.start].lstrip()), max(4, (width - len(place)) // 2)
        before = before if len(before) <= room else f"…{before[-room:]}"
        match = (safe(hit.text[hit.start : hit.end]), "bold $warning")
        return Content.assemble((f"{place}  ", "$text-muted"), before, match, safe(hit.text[hit.end :]))


def _around(hit: Hit) -> list[DiffLine]:
    first = max(1, hit.line - _LINES_AROUND)
    with contextlib.suppress(FileError), open_text(hit.path) as source:
        lines = itertools.islice(source.stream, first - 1, hit.line + _LINES_AROUND)
        text = "".join(f" {source.clean(line[:1000]).rstrip()}\n" for line in lines)
        return read_diff(f"@@ -{first},999 +{first},999 @@\n{text}", hit.path.name)
    return []
