"""The review: the files that have changed, and the chosen one's diff."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.content import Content

from codewave.errors import CodeWaveError, UsageError
from codewave.events import Event, FilesChanged, Recorded, Resynced
from codewave.files.disk import shown
from codewave.protocol.client import Client
from codewave.protocol.requests import Request
from codewave.protocol.review import FileDiff, GetDiff, Hunk, ListReview, ReviewedFile, Scope, ScopeKind, Verb
from codewave.records import Notice, UserCommand
from codewave.tui.chat.diffs import REMARK, DiffLine, read_diff
from codewave.tui.conversations import Conversations
from codewave.tui.disk_watch import DiskWatch
from codewave.tui.files.changes.acting import ReviewActions
from codewave.tui.files.changes.comments import Comment, ReviewNotes
from codewave.tui.files.changes.undoing import Undoing
from codewave.tui.files.diff_view import DiffChooser
from codewave.tui.files.pane import Pane, line
from codewave.tui.files.tree.listing import Repository
from codewave.tui.keymap import in_typed_order
from codewave.tui.reporter import Reporter
from codewave.tui.rows import Chooser
from codewave.tui.text import counted, one_line, shortened

_SCOPES: tuple[ScopeKind, ...] = ("turn", "session", "uncommitted", "branch")
_LETTER_COLOURS = {"A": "$success", "?": "$success", "D": "$error", "!": "$error"}
_STAGED = {"": "", "partly": "  partly staged", "wholly": "  staged"}
_NOTHING = "The agent's edits show here, and what its commands change."
_FILES_WATCHED = 200

T = TypeVar("T")


class ChangesPane(Pane):
    DEFAULT_CSS = """
    ChangesPane .heading { margin-bottom: 0; }
    ChangesPane Chooser { height: auto; max-height: 25%; margin-bottom: 1; }
    ChangesPane DiffView { height: 1fr; }
    """
    BINDINGS = in_typed_order(
        [
            *((str(number), f"scope('{kind}')") for number, kind in enumerate(_SCOPES, 1)),
            ("left", "turn(-1)"),
            ("right", "turn(1)"),
            ("pageup", "page(-1)"),
            ("pagedown,space", "page(1)"),
            ("tab", "cross"),
            ("n", "hunk(1)"),
            ("p", "hunk(-1)"),
            ("enter", "open"),
            ("r", "act('revert')"),
            ("s", "act('stage')"),
            ("u", "act('unstage')"),
            ("a", "stage_all"),
            ("c", "comment"),
            ("ctrl+s", "send"),
            ("C,shift+c", "commit"),
        ]
    )

    def __init__(
        self,
        root: Path,
        conversations: Conversations,
        ui: Reporter,
        open_file: Callable[[Path, int], Awaitable[object]],
        undoing: Undoing,
    ) -> None:
        super().__init__()
        self._root, self._conversations, self._ui, self._open_file = root, conversations, ui, open_file
        self._notes = ReviewNotes(root)
        self.actions = ReviewActions(root, conversations, ui, undoing, self._notes, self._update)
        self._heading, self._tabs, self._keys = line(kind="heading"), line(), line(kind="keys")
        self._files, self._diff = Chooser(self._draw), DiffChooser()
        self._scope: Scope | None = None
        self._turns: tuple[int, ...] = ()
        self._note = ""
        self._shown: tuple[object, FileDiff, list[Comment]] = (None, FileDiff(), [])
        self._comments: dict[int, Comment] = {}
        self._updating, self._is_due = asyncio.Lock(), False
        self._watch = DiskWatch(self._update)
        self._folders: set[Path] | None = None
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._start_over)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._tabs, self._files, self._diff, self._keys)
        yield line("n p hunk · c comment · Ctrl-S send · C commit · Esc back", "keys")

    async def on_mount(self) -> None:
        await self._notes.load()
        await self._update()

    def on_show(self) -> None:
        self.run_worker(self._follow_disk, exclusive=True, group="follow")  # type: ignore[arg-type]

    def on_hide(self) -> None:
        self._folders = None
        self._watch.follow(())

    async def on_unmount(self) -> None:
        await self._watch.close()

    @on(events.DescendantFocus)
    def _show_keys(self) -> None:
        if self.screen.focused is self._diff:
            self._keys.update("Hunk: s stage · u unstage · r revert · Tab files", layout=False)
        else:
            self._keys.update("s stage · a all · u unstage · r revert · Tab diff", layout=False)

    @on(Chooser.Moved)
    def _moved(self) -> None:
        self.run_worker(self._follow_cursor)  # type: ignore[arg-type]

    def take_focus(self) -> None:
        self.screen.set_focus(self._files)

    async def action_scope(self, kind: ScopeKind) -> None:
        await self._update(Scope(kind))

    async def action_turn(self, step: int) -> None:
        scopes = [Scope("session"), *(Scope("turn", n * (n != self._turns[-1])) for n in self._turns)]
        place = scopes.index(self._scope) if self._scope in scopes else 0
        await self._update(scopes[(place + step) % len(scopes)])

    async def action_page(self, direction: int) -> None:
        if self._shown[0] != self._subject:  # Reading on need not wait for a mere refresh.
            await self._follow_cursor()
        self._diff.turn_page(direction)

    async def action_cross(self) -> None:
        await self._follow_cursor()
        self.screen.set_focus(self._files if self.screen.focused is self._diff else self._diff)

    async def action_hunk(self, step: int) -> None:
        await self._follow_cursor()
        is_entering = self.screen.focused is not self._diff
        self.screen.set_focus(self._diff)
        if self._diff.step_hunk(step, is_entering=is_entering) or is_entering:
            return
        if 0 <= self._files.cursor + step < len(self._files.rows):
            self._files.action_move(step)
            await self._follow_cursor()
            self._diff.step_hunk(step, is_entering=True)

    async def action_open(self) -> None:
        await self._follow_cursor()
        if (file := self._files.chosen) and file.letter != "D":
            lines, here = list(self._diff.lines), self._diff.at_cursor
            place = next((n for n, each in enumerate(lines) if each is here), 0)
            numbers = (each.new for each in [*lines[place:], *reversed(lines[:place])] if each.new)
            await self._open_file(file.path, next(numbers, 1))

    async def action_act(self, verb: Verb) -> None:
        await self._follow_cursor()
        if (file := self._files.chosen) and self._scope:
            await self._ui.run(self.actions.act(self._scope, file, verb, self._hunk()))

    async def action_stage_all(self) -> None:
        await self._ui.run(self.actions.stage_all())

    async def action_commit(self) -> None:
        await self._ui.run(self.actions.commit())

    async def action_send(self) -> None:
        await self._ui.run(self.actions.send_comments())

    async def action_comment(self) -> None:
        await self._follow_cursor()
        self.screen.set_focus(self._diff)
        with self._ui.reporting():
            file, lines = self._files.chosen, self._diff.picked
            comment = Comment.on(shown(self._root, file.path), lines) if file and lines else None
            if not (comment := comment or self._comments.get(id(self._diff.at_cursor))):
                raise UsageError("A comment goes on a line of code.", "Move to one.")
            await self.actions.comment(comment)

    def _hunk(self) -> Hunk | None:
        """None while the keys act on the file."""
        hunks, here = self._shown[1].hunks, self._diff.at_cursor
        return hunks[max(0, here.hunk)] if here and hunks and self.screen.focused is self._diff else None

    def _hear(self, event: Event, client: Client) -> None:
        has_run = isinstance(event, Recorded) and isinstance(event.record, UserCommand | Notice)
        if (has_run or isinstance(event, FilesChanged | Resynced)) and client is self._conversations.shown:
            self._update_soon()

    def _start_over(self) -> None:
        self._scope = None
        self._update_soon()

    def _update_soon(self) -> None:
        if self.display and not self._is_due:
            self._is_due = True
            self.run_worker(self._update)  # type: ignore[arg-type]

    async def _follow_disk(self) -> None:
        def folders() -> set[Path]:
            repository = Repository.around(self._root)
            return repository.folders() if repository else {self._root}

        await self._update()
        self._folders = await asyncio.to_thread(folders)
        self._watch_folders()

    def _watch_folders(self) -> None:
        if self._folders and self.display:
            self._folders |= {file.path.parent for file in self._files.rows[:_FILES_WATCHED]}
            self._watch.follow(self._folders)

    async def _update(self, scope: Scope | None = None) -> None:
        async with self._updating:
            self._is_due = False
            try:
                review = await self._ask(ListReview(scope or self._scope))
            except CodeWaveError as error:
                self._shown = (None, FileDiff(), [])
                self._diff.show([DiffLine(REMARK, one_line(str(error)))])
                return
            self._scope, self._turns, self._note = review.scope, review.turns, review.note
            self._files.replace(review.files, lambda was, now: was.path == now.path)
            self._describe(review.title, review.scope)
            self._watch_folders()
            await self._show_diff()

    async def _ask(self, request: Request[T]) -> T:
        """Keys wait for an update, whichever task makes it."""
        async with self._conversations.patience.limit(holds_keys=True):
            return await self._conversations.request(request)

    async def _follow_cursor(self) -> None:
        async with self._updating:
            if self._shown[0] != self._subject:
                await self._show_diff()
        self._diff.on_resize()  # A key may overtake that event. The width decides which lines share a row.

    @property
    def _subject(self) -> object:
        return self._scope, self._files.chosen and self._files.chosen.path

    async def _show_diff(self) -> None:
        file, scope, subject = self._files.chosen, self._scope or Scope("session"), self._subject
        nothing = _NOTHING if scope.kind in ("turn", "session") else "" if self._note else "Nothing differs."
        diff = FileDiff((), (nothing,))
        try:
            diff = await self._ask(GetDiff(scope, file)) if file else diff
        except CodeWaveError as error:  # The other files may still be whole.
            diff = FileDiff((), (error.cause,))
        diff = replace(diff, remarks=tuple(filter(None, (*diff.remarks, self._note))))
        if (now := (subject, diff, list(self._notes.comments))) != self._shown:
            lines = await asyncio.to_thread(_lines_of, diff, file.path.name if file else "")
            lines, self._comments = self._notes.among(file.path, lines) if file else (lines, {})
            self._diff.show(lines, stays=subject == self._shown[0])
            self._shown = now

    def _describe(self, title: str, scope: Scope) -> None:
        name, _, prompt = one_line(title).partition("  ")
        self._heading.update(Content.assemble(name, (f"  {prompt}", "not bold $text-muted")), layout=False)
        tabs = [
            Content.styled(f"{number} {kind}", "underline $primary" * (kind == scope.kind))
            for number, kind in enumerate(_SCOPES, 1)
        ]
        if count := len(self._notes.comments):
            tabs.append(Content.styled(f"✎ {counted(count, 'comment')}", "$warning"))
        self._tabs.update(Content("  ").join(tabs), layout=False)
        self._show_keys()

    def _draw(self, file: ReviewedFile, width: int) -> Content:
        facts = Content.styled(_STAGED[file.staged], "$primary")
        if file.counts:
            added, removed = file.counts
            facts = Content.assemble("  ", (f"+{added}", "$success"), " ", (f"−{removed}", "$error"), facts)
        mark = Content.styled(f"{file.letter} ", _LETTER_COLOURS.get(file.letter, "$warning"))
        return mark + shortened(shown(self._root, file.path), width - facts.cell_length - 2) + facts


def _lines_of(diff: FileDiff, name: str) -> list[DiffLine]:
    texts = (each.text.replace(" @@", " @@ ✓ staged ", int(each.is_staged)) for each in diff.hunks)
    return [*(DiffLine(REMARK, one_line(text)) for text in diff.remarks), *read_diff("".join(texts), name)]
