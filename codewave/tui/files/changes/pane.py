"""The files that the agent changed, for the session or one turn, and the chosen one's diff."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from textual import events, on
from textual.app import ComposeResult
from textual.content import Content

from codewave.errors import CodeWaveError
from codewave.events import Event, FilesChanged, Resynced
from codewave.files.disk import shown
from codewave.protocol.client import Client
from codewave.protocol.requests import GetVersions, ListChanges
from codewave.records import ChangedFile
from codewave.tui.conversations import Conversations
from codewave.tui.files.diff_view import DiffView, diff_of
from codewave.tui.files.pane import Pane, line
from codewave.tui.keymap import in_typed_order
from codewave.tui.rows import Chooser
from codewave.tui.text import diff_summary, one_line, shortened

WHOLE_SESSION = None
_NOTHING = "\\ The agent's edits show here, and what its commands change.\n"


class ChangesPane(Pane):
    DEFAULT_CSS = """
    ChangesPane Chooser { height: auto; max-height: 25%; margin-bottom: 1; }
    ChangesPane DiffView { height: 1fr; }
    """
    BINDINGS = in_typed_order(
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
        conversations: Conversations,
        open_file: Callable[[Path, int], Awaitable[object]],
        revert: Callable[[ChangedFile], Awaitable[object]],
    ) -> None:
        super().__init__()
        self._root, self._conversations, self._request = root, conversations, conversations.request
        self._open_file, self._revert = open_file, revert
        self._heading = line(kind="heading")
        self._files, self._diff = Chooser(self._draw), DiffView()
        self._turns: dict[int | None, Sequence[ChangedFile]] = {WHOLE_SESSION: []}
        self._turn: int | None = WHOLE_SESSION
        self._summaries: dict[ChangedFile, str] = {}
        self._diffed: ChangedFile | None = None
        self._updating = asyncio.Lock()
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._start_over)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._files
        yield self._diff
        yield line("←→ turn · PgDn scroll · Enter edit · r revert · Esc back", "keys")

    def take_focus(self) -> None:
        self.screen.set_focus(self._files)

    async def action_turn(self, step: int) -> None:
        turns = list(self._turns)
        self._turn = turns[(turns.index(self._turn) + step) % len(turns)]
        await self._update()

    def action_page(self, direction: int) -> None:
        self._diff.turn_page(direction)

    async def action_open(self) -> None:
        await self._update()
        if (file := self._files.chosen) and file.after:
            await self._open_file(file.path, self._diff.first_change)

    async def action_revert(self) -> None:
        await self._update()
        if file := self._files.chosen:
            await self._revert(file)

    def _hear(self, event: Event, client: Client) -> None:
        if isinstance(event, FilesChanged | Resynced) and client is self._conversations.shown:
            self._changed()

    def _start_over(self) -> None:
        self._turn = WHOLE_SESSION
        self._changed()

    @on(events.Show)
    @on(Chooser.Moved)
    def _changed(self) -> None:
        if self.display:
            self.call_later(self._update)

    @on(events.Mount)
    async def _update(self) -> None:
        async with self._updating:
            try:
                await self._read()
            except CodeWaveError as error:
                self._diffed = None
                self._diff.load(f"\\ {one_line(str(error))}\n")

    async def _read(self) -> None:
        changes = await self._request(ListChanges())
        turns: dict[int | None, Sequence[ChangedFile]] = dict(
            ((WHOLE_SESSION, changes.files), *changes.by_prompt)
        )
        self._turns, self._turn = turns, self._turn if self._turn in turns else WHOLE_SESSION
        files = turns[self._turn]
        self._heading.update(self._title(dict(changes.prompts)))
        self._files.replace(files, lambda was, now: was.path == now.path)
        if (chosen := self._files.chosen) != self._diffed or not chosen:
            self._diff.load(await self._diff_of(chosen) if chosen else _NOTHING + _note(changes.uncovered))
            self._diffed = chosen
        # Only for those near the cursor: a session may have changed thousands.
        for file in files[max(0, self._files.cursor - 20) : self._files.cursor + 20]:
            if file not in self._summaries:
                await self._diff_of(file)
        self._files.refresh()

    async def _diff_of(self, file: ChangedFile) -> str:
        try:
            before, after = await self._request(GetVersions(file))
        except CodeWaveError as error:  # The other files may still be whole.
            self._summaries[file] = ""
            return f"\\ {one_line(error.cause)}\n"
        diff = await asyncio.to_thread(diff_of, before, after, file.path)
        self._summaries[file] = diff_summary(diff)
        return _note(file.remark) + diff

    def _title(self, prompts: dict[int, str]) -> Content:
        if self._turn is WHOLE_SESSION:
            return Content("Changes in this session")
        prompt = prompts.get(self._turn, "(no longer in the conversation)")
        place = f"Turn {list(self._turns).index(self._turn)} of {len(self._turns) - 1}  "
        return Content.assemble(place, (one_line(prompt[:300]), "not bold $text-muted"))

    def _draw(self, file: ChangedFile, width: int) -> Content:
        added, _, removed = self._summaries.get(file, "").partition(" ")
        counts = Content.assemble("  ", (added, "$success"), " ", (removed, "$error"))
        mark = Content.styled("M ", "$warning") if file.before else Content.styled("A ", "$success")
        mark = mark if file.after else Content.styled("D ", "$error")
        return mark + shortened(shown(self._root, file.path), width - counts.cell_length - 2) + counts


def _note(text: str) -> str:
    return f"\\ {text}\n" if text else ""
