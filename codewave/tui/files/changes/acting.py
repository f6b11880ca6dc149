"""What the review's keys do to files, the index and the conversation."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from textual.content import Content

from codewave.base.values import dataclass
from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.protocol.requests import Submit
from codewave.protocol.review import (
    ActOnReviewed,
    GetDiff,
    Hunk,
    ListStaged,
    ReviewedFile,
    Scope,
    StageAll,
    Verb,
)
from codewave.tui.conversations import Conversations
from codewave.tui.files.changes.comments import Comment, ReviewNotes
from codewave.tui.files.changes.committing import CommitDialog
from codewave.tui.files.changes.undoing import Undoing
from codewave.tui.files.question import LineQuestion, Question, listed
from codewave.tui.files.trusting import with_trust
from codewave.tui.reporter import Reporter


class _CommentQuestion(LineQuestion):
    DEFAULT_CSS = (
        "_CommentQuestion { align: center bottom; background: $background 1%; #frame { width: 100; } }"
    )


@dataclass
class ReviewActions:
    """`refresh` shows the outcome."""

    root: Path
    conversations: Conversations
    ui: Reporter
    undoing: Undoing
    notes: ReviewNotes
    refresh: Callable[[], Awaitable[None]]

    async def act(self, scope: Scope, file: ReviewedFile, verb: Verb, hunk: Hunk | None) -> None:
        request = partial(self._request, ActOnReviewed(scope, file, verb, hunk.id if hunk else ""))
        is_whole = hunk is None or file.letter in "AD?"
        if verb != "revert":
            await request()
        elif file.change and is_whole:
            if any(each.is_staged for each in (await self.conversations.request(GetDiff(scope, file))).hunks):
                raise UsageError(
                    "This change is staged too, and would be committed.", "Unstage it first, with u."
                )
            await self.undoing.offer_revert(file.change)
        else:
            fate = (
                "It is removed." if file.letter in "A?" else "Its changes are discarded, whoever made them."
            )
            fate = (
                f"{fate if is_whole else 'These lines go back.'} Until the next prompt, /rewind undoes that."
            )
            text = Content("\n\n").join([listed([shown(self.root, file.path)]), fate])
            title, diff = (
                ("Revert this file?", "") if is_whole or not hunk else ("Revert this hunk?", hunk.text)
            )
            await self.ui.pick(Question(title, text, {"revert": "Revert it"}, diff=diff), lambda _: request())

    async def stage_all(self) -> None:
        await self._request(StageAll())

    async def commit(self) -> None:
        async def open_dialog() -> None:
            if staged := await self.conversations.request(ListStaged()):
                await self.ui.pick(CommitDialog(self.conversations, self.notes, staged))
            else:
                question = Question(
                    "Nothing is staged",
                    Content("A commit takes what is staged."),
                    {"all": "Stage all changes"},
                )
                await self.ui.pick(question, stage_and_open)

        async def stage_and_open(_: str) -> None:
            await self.stage_all()
            if not await self.conversations.request(ListStaged()):
                raise UsageError("There is nothing to commit.")
            await open_dialog()

        await with_trust(self.conversations, self.ui, open_dialog)

    async def comment(self, comment: Comment) -> None:
        """An emptied one is dropped."""

        async def keep(text: str) -> None:
            comments = self.notes.comments
            place = comments.index(comment) if comment in comments else len(comments)
            comments[place : place + 1] = [comment.having(text=text.strip())] * bool(text.strip())
            await self.refresh()
            await self.notes.store()

        question = _CommentQuestion(f"Comment on {comment.place}", "What should change here?", comment.text)
        await self.ui.pick(question, keep)

    async def send_comments(self) -> None:
        if not self.notes.comments:
            raise UsageError("There is no comment to send.", "c writes one on a line.")
        words, code = self.notes.as_prompt()
        await self.conversations.request(Submit(words, piped=code))
        self.notes.comments.clear()
        await self.refresh()
        await self.notes.store()

    async def _request(self, request: ActOnReviewed | StageAll) -> None:
        async def work() -> None:
            try:
                await self.conversations.request(request)
            finally:
                await self.refresh()

        await with_trust(self.conversations, self.ui, work)
