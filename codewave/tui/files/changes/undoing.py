"""The questions that lead to reverting a file, or to going back to an earlier prompt."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content

from codewave.errors import UsageError
from codewave.files.checkpoints import ChangedFile, ChangedSince
from codewave.files.disk import shown
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.question import Question, listed
from codewave.tui.text import counted, one_line

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

_COMMANDS_STAY = "What commands did is not undone."


async def offer_revert(app: "CodeWaveApp", file: ChangedFile) -> None:
    conversation = app.link.conversation

    async def revert(force: bool) -> None:
        async with conversation.writer.lock:
            await conversation.checkpoints.revert(file.path, file.first_prompt, force)
        (name,) = _names(app, [file.path])
        conversation.agent.inject(
            f"The user reverted your edits to {name}. Read it again before you edit it."
        )
        app.composer.activity.remark = f"Reverted {one_line(name)}."

    fate = "This undoes the edits shown, and any later ones." if file.before else "The agent made this file."
    text = Content("\n\n").join([listed(_names(app, [file.path])), fate])
    question = Question("Revert this file?", text, {"revert": "Revert it" if file.before else "Remove it"})
    await app.pick(question, lambda _: _asking_before_force(app, revert))


async def offer_rewind(app: "CodeWaveApp") -> None:
    conversation = app.link.conversation
    if not (prompts := dict(conversation.agent.session.prompts)):
        raise UsageError("There is no prompt to go back to yet.")
    changed = await conversation.checkpoints.changes_by_prompt()
    picks = [
        Pick(str(number), text[:300], counted(len(changed[number]), "file") if number in changed else "")
        for number, text in reversed(prompts.items())
    ]
    picker = Picker("Rewind to before which prompt?", picks)
    await app.pick(picker, lambda number: _ask_what(app, int(number), prompts[int(number)]))


async def _ask_what(app: "CodeWaveApp", number: int, prompt: str) -> None:
    names = _names(app, [file.path for file in await app.link.conversation.checkpoints.changes(number)])
    answers = {"both": "The conversation and the files", "conversation": "Only the conversation"}
    answers = answers | {"files": "Only the files"} if names else {"conversation": "The conversation"}
    parts = [
        Content(one_line(prompt[:300])).truncate(62, ellipsis=True).stylize("bold"),
        listed(names) if names else Content("The agent has edited no file since."),
        Content.styled(_COMMANDS_STAY, "$warning"),
    ]
    question = Question("Rewind what?", Content("\n\n").join(parts), answers)
    await app.pick(
        question, lambda what: _asking_before_force(app, partial(_rewind, app, number, prompt, what))
    )


async def _rewind(app: "CodeWaveApp", number: int, prompt: str, what: str, force: bool) -> None:
    conversation = app.link.conversation
    app.link.cancel()
    await conversation.handle.rewind(
        number, conversation=what != "files", files=what != "conversation", force=force
    )
    app.panes.leave()
    if what != "files":
        app.link.show_records()
        app.composer.box.put_back([prompt])
    subject = "the conversation and the files" if what == "both" else f"the {what}"
    app.chat.note(f"Rewound {subject}. {_COMMANDS_STAY}", "info")
    app.chat.follow()


async def _asking_before_force(app: "CodeWaveApp", undo: Callable[[bool], Awaitable[None]]) -> None:
    try:
        await undo(False)
    except ChangedSince as refusal:
        lead = "You, or a command, changed these after the agent did:"
        text = Content("\n\n").join([lead, listed(_names(app, refusal.paths))])
        question = Question("Discard the later changes?", text, {"force": "Discard them too"}, risky=True)
        await app.pick(question, lambda _: undo(True))


def _names(app: "CodeWaveApp", paths: list[Path]) -> list[str]:
    return [shown(app.workspace.folders.project, path) for path in paths]
