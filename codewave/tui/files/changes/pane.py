"""The files that the agent changed, for the session or one turn, and the chosen one's diff."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from codewave.errors import FileError
from codewave.files.checkpoints import ChangedFile, Checkpoints
from codewave.files.disk import shown
from codewave.tui.chat.diff import diff_summary
from codewave.tui.files.diff_view import DiffView, diff_of
from codewave.tui.files.pane import Pane, line
from codewave.tui.files.rows import Chooser
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import one_line, shortened

WHOLE_SESSION = None
_NOTHING = "\\ The agent's edits show here. What its commands change does not.\n"


@dataclass(frozen=True)
class Source:
    checkpoints: Checkpoints
    prompts: Callable[[], Sequence[tuple[int, str]]]


class ChangesPane(Pane):
    DEFAULT_CSS = """
    ChangesPane Chooser { height: auto; max-height: 25%; margin-bottom: 1; }
    ChangesPane DiffView { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_typed_order(
        [
            ("left", "turn(-1)"),
            ("right", "turn(1)"),
            ("pageup", "page(-1)"),
            ("pagedown,space", "page(1)"),
            ("enter", "open"),
            ("r", "revert"),
        ]
    )

    def __init__(
        self,
        root: Path,
        source: Source,
        open_file: Callable[[Path, int], Awaitable[object]],
        revert: Callable[[ChangedFile], Awaitable[object]],
    ) -> None:
        super().__init__()
        self._root, self._source, self._open_file, self._revert = root, source, open_file, revert
        self._heading = line(kind="heading")
        self._files, self._diff = Chooser(self._draw), DiffView()
        self._turns: dict[int | None, list[ChangedFile]] = {WHOLE_SESSION: []}
        self._turn: int | None = WHOLE_SESSION
        self._summaries: dict[ChangedFile, str] = {}
        self._diffed: ChangedFile | None = None
        self._updating = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._files
        yield self._diff
        yield line("←→ turn · PgDn scroll · Enter edit · r revert · Esc back", "keys")

    async def on_mount(self) -> None:
        self._source.checkpoints.observers.append(self._changed)
        await self._update()

    def on_unmount(self) -> None:
        self._source.checkpoints.observers.remove(self._changed)

    def on_show(self) -> None:
        self._changed()

    def on_chooser_moved(self) -> None:
        self._changed()

    def take_focus(self) -> None:
        self.screen.set_focus(self._files)

    def switch_to(self, source: Source) -> None:
        self._source.checkpoints.observers.remove(self._changed)
        self._source, self._turn = source, WHOLE_SESSION
        source.checkpoints.observers.append(self._changed)
        self._changed()

    async def action_turn(self, step: int) -> None:
        turns = list(self._turns)
        self._turn = turns[(turns.index(self._turn) + step) % len(turns)]
        await self._update()

    def action_page(self, direction: int) -> None:
        self._diff.turn_page(direction)

    async def action_open(self) -> None:
        await self._update()
        if file := self._files.chosen:
            await self._open_file(file.path, self._diff.first_change)

    async def action_revert(self) -> None:
        await self._update()
        if file := self._files.chosen:
            await self._revert(file)

    def _changed(self) -> None:
        if self.display:
            self.call_later(self._update)

    async def _update(self) -> None:
        async with self._updating:
            try:
                await self._read()
            except FileError as error:
                self._diffed = None
                self._diff.load(f"\\ {one_line(str(error))}\n")

    async def _read(self) -> None:
        checkpoints = self._source.checkpoints
        turns: dict[int | None, list[ChangedFile]] = {WHOLE_SESSION: await checkpoints.changes()}
        turns.update((await checkpoints.changes_by_prompt()).items())
        self._turns, self._turn = turns, self._turn if self._turn in turns else WHOLE_SESSION
        files = turns[self._turn]
        self._heading.update(self._title())
        self._files.replace(files, lambda was, now: was.path == now.path)
        if (chosen := self._files.chosen) != self._diffed or not chosen:
            self._diff.load(await self._diff_of(chosen) if chosen else _NOTHING)
            self._diffed = chosen
        # Only for those near the cursor: a session may have changed thousands.
        for file in files[max(0, self._files.cursor - 20) : self._files.cursor + 20]:
            if file not in self._summaries:
                await self._diff_of(file)
        self._files.refresh()

    async def _diff_of(self, file: ChangedFile) -> str:
        try:
            before, after = await self._source.checkpoints.contents(file)
        except FileError as error:  # The other files may still be whole.
            self._summaries[file] = ""
            return f"\\ {one_line(error.cause)}\n"
        diff = await asyncio.to_thread(diff_of, before, after, file.path)
        self._summaries[file] = diff_summary(diff)
        return diff

    def _title(self) -> Content:
        if self._turn is WHOLE_SESSION:
            return Content("Changes in this session")
        prompt = dict(self._source.prompts()).get(self._turn, "(no longer in the conversation)")
        place = f"Turn {list(self._turns).index(self._turn)} of {len(self._turns) - 1}  "
        return Content.assemble(place, (one_line(prompt[:300]), "not bold $text-muted"))

    def _draw(self, file: ChangedFile, width: int) -> Content:
        added, _, removed = self._summaries.get(file, "").partition(" ")
        counts = Content.assemble("  ", (added, "$success"), " ", (removed, "$error"))
        mark = Content.styled("M ", "$warning") if file.before else Content.styled("A ", "$success")
        return mark + shortened(shown(self._root, file.path), width - counts.cell_length - 2) + counts
