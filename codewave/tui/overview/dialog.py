"""The dialog of `/sessions`. Letters only search, so typing can neither stop nor approve anything."""

import asyncio
from collections.abc import Awaitable

from textual.app import ComposeResult
from textual.widgets.option_list import Option

from codewave.errors import CodeWaveError
from codewave.protocol.client import Opener
from codewave.records import ConversationState, LiveConversation, SessionSummary, UnmergedWorktree
from codewave.tui.dialogs.base import LineInput, ListDialog
from codewave.tui.disk_watch import DiskWatch
from codewave.tui.keymap import in_typed_order
from codewave.tui.overview import rows
from codewave.tui.overview.answering import answer_question
from codewave.tui.overview.errands import SendDialog, StopDialog
from codewave.tui.text import safe

MAX_EARLIER = 100
_MAX_WIDTH = 120
# The border, the padding and the scrollbar.
_FRAME_WIDTH, _ROWS_AROUND_LIST = 9, 8
_KEYS = "Enter switch · Ctrl-A answer · Ctrl-S send · Ctrl-X stop · Esc close"


class SessionsDialog(ListDialog[str]):
    """Answers with the id to switch to. `shown` is the id on screen."""

    DEFAULT_CSS = f"""
    SessionsDialog {{ align: center top; }}
    SessionsDialog #frame {{ width: {_MAX_WIDTH}; margin-top: 1; }}
    SessionsDialog #frame OptionList {{
        margin-top: 1;
        text-wrap: nowrap;
        text-overflow: clip;
        & > .option-list--option-disabled {{ color: $text-muted; }}
    }}
    """
    BINDINGS = in_typed_order([("ctrl+a", "review"), ("ctrl+s", "send"), ("ctrl+x", "stop")])

    def __init__(self, opener: Opener, shown: str = "") -> None:
        super().__init__("Conversations", _KEYS)
        self._opener, self._shown = opener, shown
        self._search = LineInput("Type to search names, prompts and replies")
        self._watch = DiskWatch(self._read_live)
        self._live: list[LiveConversation] = []
        self._found: list[SessionSummary] = []
        self._worktrees: list[UnmergedWorktree] = []
        # Git is slow, so it is asked again only when a conversation comes, goes or changes its status.
        self._statuses: dict[str, ConversationState] | None = None
        self._rows: list[rows.Row] = []
        # The words of `_found`, and the live ids at that time: one that ends becomes an earlier one.
        self._searched: tuple[str, set[str]] | None = None
        self._searching, self._asking_git = asyncio.Lock(), asyncio.Lock()
        self._cursor: str | None = None
        self._is_answering = False

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self._search, self.choices)

    async def on_mount(self) -> None:
        await self._read_live()
        self._watch.follow([self._opener.registry])

    async def on_unmount(self) -> None:
        await self._watch.close()

    def on_resize(self) -> None:
        self.choices.styles.max_height = max(3, self.app.size.height - _ROWS_AROUND_LIST)
        self._draw()

    def on_input_changed(self) -> None:
        self.run_worker(self._find())

    async def action_move(self, motion: str) -> None:
        await self._chosen()
        await super().action_move(motion)

    async def action_choose(self) -> None:
        if row := await self._chosen():
            self.answer(None if row.session_id == self._shown else row.session_id)

    async def action_review(self) -> None:
        async def review(session_id: str) -> None:
            try:
                await answer_question(self.app, self._opener, session_id)
            finally:
                self._is_answering = False

        if not self._is_answering and (row := await self._chosen_live()):
            self._is_answering = True
            self.run_worker(self._reporting(review(row.session_id)))

    async def action_send(self) -> None:
        if row := await self._chosen():
            await self.app.push_screen(SendDialog(self._opener, row.session_id, row.name))

    async def action_stop(self) -> None:
        def decided(stops: bool | None) -> None:
            if stops and row:  # It goes on if this dialog closes.
                self.app.run_worker(self._reporting(self._stop(row.session_id)))

        if row := await self._chosen_live():
            await self.app.push_screen(StopDialog(row.name), decided)

    async def _stop(self, session_id: str) -> None:
        await self._opener.stop(session_id)
        await self._read_live()  # A host that was killed has changed nothing on the disk.

    async def _reporting(self, work: Awaitable[object]) -> None:
        try:
            await work
        except CodeWaveError as error:
            self.app.notify(safe(str(error)), severity="error", markup=False)

    async def _chosen(self) -> rows.Row | None:
        """Of what the words typed so far find."""
        if self._search.value != (self._searched[0] if self._searched else ""):
            await self._find()
        return None if (index := self.choices.highlighted) is None else self._rows[index]

    async def _chosen_live(self) -> rows.Row | None:
        if (row := await self._chosen()) and all(line.id != row.session_id for line in self._live):
            self.notify("That conversation has ended. Enter resumes it.")
            return None
        return row

    async def _read_live(self) -> None:
        self._live = await self._opener.live()
        if self.is_attached:
            self._draw()
            if not self._searching.locked():
                self.run_worker(self._find())
            if (statuses := {line.id: line.status for line in self._live}) != self._statuses:
                self._statuses = statuses
                self.run_worker(self._read_worktrees(statuses))

    async def _read_worktrees(self, statuses: dict[str, ConversationState]) -> None:
        async with self._asking_git:
            if statuses is self._statuses:  # Else a later look is waiting.
                self._worktrees = await self._opener.worktrees()
                self._draw()

    async def _find(self) -> None:
        async with self._searching:
            while (wanted := (self._search.value, {line.id for line in self._live})) != self._searched:
                self._found = await self._opener.earlier(wanted[0], everywhere=True)
                has_new_words = self._searched is not None and self._searched[0] != wanted[0]
                self._searched = wanted
                self._draw(from_top=has_new_words)

    def _listed(self) -> list[rows.Row]:
        width = min(_MAX_WIDTH, self.app.size.width) - _FRAME_WIDTH
        words = self._searched[0].casefold().split() if self._searched else []
        found, live_ids = {session.id for session in self._found}, {line.id for line in self._live}
        live = [
            rows.live_row(line, line.id == self._shown, width)
            for line in self._live
            if line.id in found or _has_all(words, line.id, line.name, line.title, line.project)
        ]
        earlier = [session for session in self._found if session.id not in live_ids]
        ended = [rows.earlier_row(session, width) for session in earlier[:MAX_EARLIER]]
        if more := len(earlier) - len(ended):
            ended.append(rows.remark(f"{more:,} more. Type to search them."))
        unmerged = [
            rows.worktree_row(worktree, width)
            for worktree in self._worktrees
            if worktree.session_id in found or _has_all(words, worktree.branch)
        ]
        sections = {"Live": live, "Worktrees that hold work": unmerged, "Earlier": ended}
        listed = [row for name, under in sections.items() if under for row in (rows.heading(name), *under)]
        nothing = "Nothing matches" if words else "There are no conversations yet"
        return listed or [rows.remark(nothing if self._searched else "Looking…")]

    def _draw(self, *, from_top: bool = False) -> None:
        """The cursor stays with its conversation, wherever that moves, and never slips to another."""
        before, self._rows, choices = self._rows, self._listed(), self.choices
        keys = [row.key for row in self._rows]
        if from_top or choices.highlighted is not None:
            self._cursor = None if from_top else before[choices.highlighted or 0].key
        if keys == [row.key for row in before]:
            for index, (old, new) in enumerate(zip(before, self._rows, strict=True)):
                if not old.content.is_same(new.content):
                    choices.replace_option_prompt_at_index(index, new.content)
        else:
            choices.set_options(Option(row.content, disabled=not row.key) for row in self._rows)
        self._cursor = self._cursor or next(filter(None, keys), None)
        choices.highlighted = keys.index(self._cursor) if self._cursor and self._cursor in keys else None


def _has_all(words: list[str], *texts: str) -> bool:
    text = " ".join(texts).casefold()
    return all(word in text for word in words)
