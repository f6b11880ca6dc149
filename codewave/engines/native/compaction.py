"""Replaces a long history with a summary. Nothing is recorded until the summary is whole."""

from collections.abc import Callable, Iterable, Sequence

from codewave.agent.carried import skill_texts, task_lines, todo_lines
from codewave.agent.turn import Turn
from codewave.engines.native.transcript import in_view, to_messages
from codewave.engines.native.window import BYTES_PER_TOKEN, as_text, estimate, prefix_tokens, tokens_in
from codewave.errors import ContextTooLong, ModelError
from codewave.events import Compacting, Event, Retrying
from codewave.llm.model import Model, Spent
from codewave.llm.request import Message, Request
from codewave.records import (
    BackgroundTask,
    Compacted,
    Context,
    Record,
    Reply,
    SubagentUsage,
    ToolResult,
    UserCommand,
    UserMessage,
)

FULL_AT = 0.8

# This fills no window in the price table, so a short conversation never loads that.
_ALWAYS_FITS = 6000
_SHARE_KEPT_WHOLE = 0.25
_SHARE_FOR_SKILLS = 0.1
_SHARE_FOR_SUMMARISING = 0.6
_LEAST_TO_SUMMARISE = 2000
_RESULT_CHARACTERS = 4000

_SYSTEM = "You summarise a coding agent's conversation, so that the agent can go on from your summary alone."
_ASK = (
    "Write the summary now. Keep: what the user asked for and any constraints, in their words; decisions; "
    "files read and changed; commands and errors that matter; what is done; and the exact next step."
)
_RESULTS_CUT = (
    "The results of your last calls did not fit the context window, so the summary has only part of them. "
    "The calls did run. To see more, ask for a small part at a time, as with Read's offset and limit."
)


class Compactor:
    def __init__(self, tasks: Callable[[], Iterable[BackgroundTask]]) -> None:
        self._tasks = tasks

    async def is_nearly_full(self, model: Model, request: Request, records: Sequence[Record]) -> bool:
        """Raises a ModelError if the window is so small that no summary would help."""
        served = await model.limits.require_room(prefix_tokens(request))
        tokens = tokens_in(request, records)
        if tokens < _ALWAYS_FITS and not (model.choice.context_window or served.window):
            return False
        return tokens > FULL_AT * await model.limits.window()

    async def compact(
        self,
        turn: Turn,
        model: Model,
        instructions: str = "",
        *,
        tightly: bool = False,
        spent: Spent | None = None,
    ) -> Reply | None:
        """Gives the summary's reply, or None if there was nothing to summarise.

        `tightly` is for a window that has proved smaller than we took it to be: only what must stay does.
        """
        await model.limits.require_room(0)
        window = await model.limits.window()
        records = list(turn.history)
        kept = _unanswered(records, 0 if tightly else window * _SHARE_KEPT_WHOLE)
        older = [place for place in in_view(records) if place not in kept]
        messages = to_messages(records, older)
        if len(messages) <= any(isinstance(records[place], Compacted) for place in older):
            return None
        turn.emit(Compacting())
        room = int(window * _SHARE_FOR_SUMMARISING)
        reply = await _summarise(turn, model, messages, instructions, room, spent)
        if reply.truncated or not reply.text.strip():
            if spent:
                await spent(SubagentUsage(model=reply.model, usage=reply.usage))
            remedy = "Try /compact again, or raise max_output_tokens."
            raise ModelError("The model's summary was empty or cut off.", remedy)
        skills = skill_texts(records, kept, int(window * _SHARE_FOR_SKILLS) * BYTES_PER_TOKEN)
        facts = [skills, self._running_tasks(), todo_lines(records), _last_request(records, kept)]
        # Unless it is told, the model asks for the same again, and the two go round for ever.
        cut = _RESULTS_CUT if _has_unread_results(records, older) else ""
        carried = "\n\n".join(filter(None, [*facts, cut]))
        turn.record_compaction(
            Compacted(summary=reply.text, carried=carried, kept=kept, model=reply.model, usage=reply.usage)
        )
        return reply

    def _running_tasks(self) -> str:
        return task_lines(
            "These background tasks are still running:", (t for t in self._tasks() if t.running)
        )


def _unanswered(records: Sequence[Record], room: float) -> tuple[int, ...]:
    """The places of what the model has not yet answered, which it must get whole.

    Notices and the last prompt always stay. Earlier input and the last calls' results stay if they fit.
    """
    kept: list[int] = []
    has_prompt = False
    for place in reversed(in_view(records)):
        record = records[place]
        if isinstance(record, Compacted):
            break
        may_go = isinstance(record, Reply | UserMessage | UserCommand | Context)
        size = estimate(to_messages(records, [place])) if may_go else 0
        if isinstance(record, Reply):
            kept += [place] if record.calls and size < room else []
            break
        if not has_prompt or not may_go or size < room:
            kept.append(place)
            room -= size
        has_prompt = has_prompt or isinstance(record, UserMessage)
    return tuple(reversed(kept))


def _has_unread_results(records: Sequence[Record], summarised: Sequence[int]) -> bool:
    for place in reversed(range(len(records))):
        if isinstance(record := records[place], Reply):
            return bool(record.calls) and place in summarised
    return False


def _last_request(records: Sequence[Record], kept: Sequence[int]) -> str:
    for place in reversed(range(len(records))):
        if isinstance(record := records[place], UserMessage):
            return (
                ""
                if place in kept
                else f"The user's latest message was:\n{_clip(record.text, _RESULT_CHARACTERS)}"
            )
    return ""


async def _summarise(
    turn: Turn, model: Model, messages: Sequence[Message], instructions: str, tokens: int, spent: Spent | None
) -> Reply:
    """Sends the history as plain text, which any provider takes and which can be cut to any size."""

    def show_retries(event: Event) -> None:
        if isinstance(event, Retrying):
            turn.emit(event)

    history = "\n\n".join(
        _clip(as_text(message), _RESULT_CHARACTERS) if isinstance(message, ToolResult) else as_text(message)
        for message in messages
    )
    size = min(len(history), tokens * BYTES_PER_TOKEN)
    while True:
        text = f"<conversation>\n{_clip(history, size)}\n</conversation>\n\n{_ASK} {instructions}".strip()
        try:
            return await model.reply(Request(_SYSTEM, [UserMessage(text=text)]), show_retries, spent)
        except ContextTooLong:
            if size < _LEAST_TO_SUMMARISE:
                raise
            size //= 2


def _clip(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 3]}\n[… left out …]\n{text[len(text) - size * 2 // 3 :]}"
