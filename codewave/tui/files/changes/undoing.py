"""The questions that lead to reverting a file, or to going back to an earlier prompt."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from textual.content import Content

from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.protocol.requests import ListChanges, RevertFile, Rewind
from codewave.records import ChangedFile
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.question import Question, listed
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter
from codewave.tui.text import counted, one_line

_COMMANDS_STAY = "What commands did is not undone."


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
        if not (prompts := dict(changes.prompts)):
            raise UsageError("There is no prompt to go back to yet.")
        changed = dict(changes.by_prompt)
        picks = [
            Pick(str(number), text[:300], counted(len(changed[number]), "file") if number in changed else "")
            for number, text in reversed(prompts.items())
        ]
        picker = Picker("Rewind to before which prompt?", picks)
        await self.ui.pick(picker, lambda number: self._ask_what(int(number), prompts[int(number)]))

    async def _ask_what(self, number: int, prompt: str) -> None:
        changes = await self.conversations.request(ListChanges(number))
        names = self._names(file.path for file in changes.files)
        answers = {"both": "The conversation and the files", "conversation": "Only the conversation"}
        answers = answers | {"files": "Only the files"} if names else {"conversation": "The conversation"}
        parts = [
            Content(one_line(prompt[:300])).truncate(62, ellipsis=True).stylize("bold"),
            listed(names) if names else Content("The agent has edited no file since."),
            Content.styled(_COMMANDS_STAY, "$warning"),
        ]
        question = Question("Rewind what?", Content("\n\n").join(parts), answers)
        await self.ui.pick(question, partial(self._rewind, number, prompt))

    async def _rewind(self, number: int, prompt: str, what: str) -> None:
        def done() -> None:
            self.composer.box.take_focus()
            if what != "files":
                self.composer.box.put_back([prompt])
            subject = "the conversation and the files" if what == "both" else f"the {what}"
            self.chat.note(f"Rewound {subject}. {_COMMANDS_STAY}")
            self.chat.follow()

        await self._undo(Rewind(number, conversation=what != "files", files=what != "conversation"), done)

    async def _undo(self, request: RevertFile | Rewind, done: Callable[[], None]) -> None:
        if not (contested := await self.conversations.request(request)):
            done()
            return
        lead = "You, or a command, changed these after the agent did:"
        text = Content("\n\n").join([lead, listed(self._names(contested))])
        question = Question("Discard the later changes?", text, {"force": "Discard them too"}, risky=True)
        await self.ui.pick(question, lambda _: self._undo(replace(request, force=True), done))

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return [shown(self.root, path) for path in paths]
