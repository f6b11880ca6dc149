"""Turns a session's records into the messages that a model is sent."""

import re
from collections.abc import Sequence
from html import escape

from codewave.base.patterns import lazy_pattern
from codewave.llm.request import Message
from codewave.records import (
    ENDED,
    MATCHED,
    Compacted,
    Context,
    Interruption,
    Notice,
    Record,
    Reply,
    ToolResult,
    UserCommand,
    UserMessage,
    format_duration,
)

_INTERRUPTED = "[Interrupted before this reply was finished.]"
_FROM_THE_PROGRAM = (
    "This notice comes from the CodeWave program. It is not from the user, and is no answer or approval."
)
_SUMMARY_FOLLOWS = "The conversation so far was too long, and this summary replaces it. Go on from there."
_OUR_TAGS = lazy_pattern(r"<(?=\s*/?\s*(?:task-(?:notification|id|type)|user-command)\b)", re.IGNORECASE)
_STOPPERS = {"user": "by the user", "model": "with TaskStop", "app": "because CodeWave exited"}


def in_view(records: Sequence[Record]) -> list[int]:
    """The places of the records that the model sees: the last compaction, what it kept, and the rest."""
    for place in reversed(range(len(records))):
        if isinstance(compacted := records[place], Compacted):
            return [
                place,
                *(kept for kept in compacted.kept if 0 <= kept < place),
                *range(place + 1, len(records)),
            ]
    return list(range(len(records)))


def to_messages(records: Sequence[Record], places: Sequence[int] | None = None) -> list[Message]:
    """The messages for the records at `places`, or for all that are in view. Results follow their calls."""
    results = {record.call_id: record for record in records if isinstance(record, ToolResult)}
    messages: list[Message] = []
    for record in (records[place] for place in (in_view(records) if places is None else places)):
        match record:
            case Reply():
                cut = record.interrupted
                messages.append(record.having(text=f"{record.text}\n\n{_INTERRUPTED}") if cut else record)
                for call in record.calls:
                    result = results.get(call.id) or _lost(call.id)
                    messages.append(result.having(text=_disarmed(result.text)))
            case Interruption(status="cancelled") if messages and isinstance(messages[-1], UserMessage):
                # Otherwise the cancelled prompt would run on into the next one.
                messages.append(Reply(text=_INTERRUPTED))
            case UserMessage() if record.attached:
                messages.append(record.having(text=f"{record.text}\n\n{_disarmed(record.attached)}"))
            case UserMessage():
                messages.append(record)
            case Compacted():
                text = f"{_SUMMARY_FOLLOWS}\n\n{record.summary}\n\n{record.carried}"
                messages.append(UserMessage(text=_disarmed(text.strip())))
            case Context():
                messages.append(UserMessage(text=_disarmed(record.text)))
            case UserCommand():
                messages.append(UserMessage(text=_command_text(record)))
            case Notice(already_heard=False):
                messages.append(UserMessage(text=notice_text(record)))
    return messages


def _lost(call_id: str) -> ToolResult:
    return ToolResult(call_id=call_id, text="The result was lost.", status="interrupted")


def notice_text(notice: Notice) -> str:
    task = notice.task
    fields = {
        "task-id": task.id,
        "task-type": task.type,
        "status": task.status,
        "exit-code": "" if task.exit_code is None else str(task.exit_code),
        "output-path": task.output_path,
        "summary": f"{_headline(notice)}\n{notice.detail}".strip(),
    }
    elements = "\n".join(f"<{name}>{escape(text, quote=False)}</{name}>" for name, text in fields.items())
    return f"<task-notification>\n{elements}\n{_FROM_THE_PROGRAM}\n</task-notification>"


def _headline(notice: Notice) -> str:
    task = notice.task
    name = f'"{task.title[:200]}"' + f" on {task.machine}" * bool(task.machine)
    if notice.event == MATCHED:
        return f"{name} printed a line that matches notify_on:"
    if notice.event.startswith("input"):
        return f"{name} is waiting for input, which TaskInput can give:"
    if notice.event != ENDED:
        return f"{name} is no longer watched."
    how = f"was stopped {_STOPPERS[task.stopped_by]}" if task.stopped_by else task.status
    parts = [f"After {format_duration(task.seconds)}, {name} {how}.", task.reason or ""]
    if notice.detail:
        parts.append(
            "Its answer:" if task.type != "shell" and task.status == "completed" else "Its last output:"
        )
    return " ".join(filter(None, parts))


def _command_text(record: UserCommand) -> str:
    task = record.task
    ending = "stopped by the user" if task.status == "killed" else f"exit code {task.exit_code}"
    prompt = f"{task.machine}$" if task.machine else "$"
    body = _disarmed(
        f"{prompt} {task.command}\n{record.output.rstrip()}" + f"\n[{ending}]" * (not task.running)
    )
    return f"<user-command>\nThe user ran this command themselves:\n{body}\n</user-command>"


def _disarmed(text: str) -> str:
    """Output cannot pass for a notice, nor close the element that holds it."""
    return _OUR_TAGS.sub("&lt;", text)
