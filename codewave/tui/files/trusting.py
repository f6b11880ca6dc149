"""Asks for trust where an action would run the project's code, and then carries it out."""

from collections.abc import Awaitable, Callable

from textual.content import Content

from codewave.errors import NeedsTrust
from codewave.protocol.requests import GiveTrust
from codewave.tui.conversations import Conversations
from codewave.tui.reporter import Reporter
from codewave.tui.text import one_line

_ANSWERS = {"git": "Trust its hooks and filters", "languages": "Let language servers start here"}


async def with_trust(
    conversations: Conversations, ui: Reporter, work: Callable[[], Awaitable[object]]
) -> None:
    try:
        await work()
    except NeedsTrust as refusal:
        from codewave.tui.files.question import Question

        grant = refusal.grant

        async def go_on(_: str) -> None:
            await conversations.request(GiveTrust(grant))
            await work()

        text = Content(f"{one_line(refusal.cause)} A yes is remembered for this project.")
        await ui.pick(Question("Trust this project?", text, {"yes": _ANSWERS[grant]}, risky=True), go_on)
