"""The questions that lead to reverting a file, or to going back to an earlier prompt."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from textual.content import Content

from codewave.base.values import dataclass
from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.protocol.requests import ListChanges, PreviewRewind, RevertFile, Rewind, UndoRewind
from codewave.records import ChangedFile, Restoration
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.question import Question, listed
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter
from codewave.tui.text import counted, one_line

_LEFT_OUT = "Left out: ignored files that no tool edited; files over 20 MB."
_UNDO = "undo"


@dataclass
class Undoing:
    root: Path
    conversations: Conversations
    chat: ChatView
    composer: Composer
    ui: Reporter

    async def offer_revert(self, file: ChangedFile) -> None:
        (name,) = self._names([file.path])

        def done() -> None:
            self.composer.activity.remark = f"Reverted {one_line(name)}."

        fate = (
            "This undoes the edits shown, and any later ones." if file.before else "The agent made this file."
        )
        text = Content("\n\n").join([listed([name]), fate])
        question = Question(
            "Revert this file?", text, {"revert": "Revert it" if file.before else "Remove it"}
        )
        await self.ui.pick(question, lambda _: self._undo(RevertFile(file), done))

    async def offer_rewind(self) -> None:
        changes = await self.conversations.request(ListChanges())
        prompts, changed = dict(changes.prompts), dict(changes.by_prompt)
        picks = [Pick(_UNDO, "Undo the last rewind or revert", "")] * changes.can_undo + [
            Pick(str(number), text[:300], counted(len(changed[number]), "file") if number in changed else "")
            for number, text in reversed(prompts.items())
        ]
        if not picks:
            raise UsageError("There is no prompt to go back to yet.")

        async def ask(pick: str) -> None:
            if pick == _UNDO:
                await self._offer_undo()
            else:
                await self._ask_what(int(pick), prompts[int(pick)], changes.uncovered)

        await self.ui.pick(Picker("Rewind to before which prompt?", picks), ask)

    async def _ask_what(self, number: int, prompt: str, uncovered: str) -> None:
        steps, _ = await self.conversations.request(PreviewRewind(number))
        answers = {"both": "The conversation and the files", "conversation": "Only the conversation"}
        answers = answers | {"files": "Only the files"} if steps else {"conversation": "The conversation"}
        parts = [
            Content(one_line(prompt[:300])).truncate(62, ellipsis=True).stylize("bold"),
            Content.styled(uncovered, "$warning") if uncovered else Content.styled(_LEFT_OUT, "$text-muted"),
        ]
        parts += [] if steps else [Content("\nThe agent has changed no file since.")]
        question = Question("Rewind what?", Content("\n").join(parts), answers, diff=self._plan(steps))
        await self.ui.pick(question, partial(self._rewind, number, prompt))

    async def _rewind(self, number: int, prompt: str, what: str) -> None:
        def done() -> None:
            if what != "files":
                self.composer.box.put_back([prompt])
            subject = "the conversation and the files" if what == "both" else f"the {what}"
            self._say(f"Rewound {subject}. Until the next prompt, /rewind can undo that.")

        await self._undo(Rewind(number, conversation=what != "files", files=what != "conversation"), done)

    async def _offer_undo(self) -> None:
        steps, of_conversation = await self.conversations.request(PreviewRewind(None))
        text = "The conversation comes back as it was." if of_conversation else "The conversation stays."
        question = Question(
            "Undo the last rewind?", Content(text), {"undo": "Undo it"}, diff=self._plan(steps)
        )
        await self.ui.pick(
            question, lambda _: self._undo(UndoRewind(), lambda: self._say("Undid the rewind."))
        )

    async def _undo(self, request: RevertFile | Rewind | UndoRewind, done: Callable[[], None]) -> None:
        if not (contested := await self.conversations.request(request)):
            done()
            return
        lead = "You, another conversation or a background task changed these:"
        text = Content("\n\n").join([lead, listed(self._names(contested))])
        answers = {"force": "Discard them too"}
        if not isinstance(request, RevertFile):
            answers = {"keep": "Leave these files, and restore the others"} | answers

        async def go_on(answer: str) -> None:
            if answer == "keep" and not isinstance(request, RevertFile):
                await self._undo(replace(request, keep_theirs=True), done)
            else:
                await self._undo(replace(request, force=True), done)

        await self.ui.pick(Question("Discard the later changes?", text, answers, risky=True), go_on)

    def _say(self, text: str) -> None:
        self.composer.box.take_focus()
        self.chat.note(text)
        self.chat.follow()

    def _plan(self, steps: Iterable[Restoration]) -> str:
        """As a diff's notes, which scroll however many there are."""
        return "".join(
            f"\\ {step.action.capitalize()} {one_line(shown(self.root, step.path))}"
            f"{'  (someone else changed it)' * step.is_contested}\n"
            for step in sorted(steps, key=lambda step: not step.is_contested)
        )

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return [shown(self.root, path) for path in paths]
