"""`/merge`: shows a worktree's diff, and asks what to do with it."""

from textual.content import Content

from codewave.protocol.requests import DiscardWorktree, Merge, MergePreview, PreviewMerge, Submit, listing
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.files.question import Question, WideQuestion, listed
from codewave.tui.reporter import Reporter
from codewave.tui.text import counted, one_line


async def offer_merge(conversations: Conversations, chat: ChatView, ui: Reporter, name: str = "") -> None:
    """Without a `name`, it is about the worktree of the conversation on screen."""
    preview = await conversations.request(PreviewMerge(name))
    if not preview.files and not preview.left_behind:
        done = await conversations.request(Merge(preview.name, preview.state))
        if done.is_own or done.is_removed:  # Else it may hold commits that were squashed by hand.
            chat.note(done.outcome)
            return

    async def discard(_: str) -> None:
        await conversations.request(DiscardWorktree(preview.name, preview.state))
        what = "work in" if preview.files else "rest of"
        chat.note(f"Discarded the {what} the worktree {preview.name}.")

    async def act(choice: str) -> None:
        if choice == "merge":
            done = await conversations.request(Merge(preview.name, preview.state))
            chat.note(done.outcome, "warning" if done.obstacle else "info")
        elif choice == "hand over":
            await conversations.request(Submit(preview.prompt))
        elif choice == "discard leftovers":
            await discard(choice)
        else:
            lost = listed([*preview.files, *preview.left_behind])
            text = Content.assemble("Its commits and these changes are lost for good:\n", lost)
            title = f"Discard the worktree {preview.name}?"
            await ui.pick(Question(title, text, {"discard": "Discard"}, risky=True), discard)

    await ui.pick(_question(preview), act)


def _question(preview: MergePreview) -> Question:
    if preview.left_behind and not preview.files:
        cause = f"{preview.target} has all of its work. Only these ignored or copied files keep it:\n"
        text = Content.assemble(cause, listed(list(preview.left_behind)))
        title = f"Nothing to merge. Discard the rest of {preview.name}?"
        return Question(title, text, {"discard leftovers": "Discard them"}, risky=True)
    lines, answers = [preview.obstacle], {"hand over": "Hand it to the agent"}
    if not preview.files:
        lines, answers = ["There is nothing to merge."], {}
    elif not preview.obstacle:
        lines = [f"{counted(len(preview.files), 'file')}: {listing(preview.files)}"]
        answers = {"merge": "Merge"}
    if preview.left_behind:
        lines.append(f"Ignored or copied files stay in the worktree: {listing(preview.left_behind)}")
    return WideQuestion(
        f"Merge {preview.name} into {preview.target}?",
        Content("\n".join(map(one_line, lines))),
        answers | {"discard": "Discard the work…"},
        risky=not answers,
        diff=preview.diff,
    )
