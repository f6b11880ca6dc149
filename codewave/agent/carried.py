"""The facts that must outlive a compaction or a rewind, whatever a summary says."""

import json
from collections.abc import Collection, Iterable, Sequence

from codewave.agent.session import Session
from codewave.base.patterns import lazy_pattern
from codewave.records import BackgroundTask, Context, Notice, Record, Reply, Rewound, ToolResult, UserMessage

# As `Skill.expand` begins, whether the model loaded the skill or the person typed its name.
_SKILL = lazy_pattern(r"Skill (\S+)\. The files that it names are in ")


def rewind_session(session: Session, prompt: int, tasks: Iterable[BackgroundTask]) -> None:
    """Tasks are not undone, so the model is told again of those whose news the rewind takes away."""
    noticed = {record.task.id for record in session.records_from(prompt) if isinstance(record, Notice)}
    session.append(Rewound(prompt=prompt))
    if lines := task_lines(
        "Background tasks at this point:", (t for t in tasks if t.running or t.id in noticed)
    ):
        session.append(Context(text=lines))


def task_lines(heading: str, tasks: Iterable[BackgroundTask]) -> str:
    lines = [
        f"- {json.dumps(task.title[:200], ensure_ascii=False)} ({task.type}, {task.status})\n"
        f"  task_id: {task.id}\n  output_path: {task.output_path}"
        for task in tasks
    ]
    return "\n".join([heading, *lines]) if lines else ""


def todo_lines(records: Sequence[Record]) -> str:
    """The list of the last TodoWrite call."""
    replies = (record for record in reversed(records) if isinstance(record, Reply))
    lists = (
        call.arguments.get("todos") for r in replies for call in reversed(r.calls) if call.name == "TodoWrite"
    )
    todos = next((todos for todos in lists if todos is not None), None)
    return f"The to-do list:\n{json.dumps(todos, ensure_ascii=False)}" if todos else ""


def skill_texts(records: Sequence[Record], kept: Collection[int], room: int) -> str:
    """The loaded skills that a compaction takes away, newest first. Those beyond `room` are only named."""
    replies = [(place, record) for place, record in enumerate(records) if isinstance(record, Reply)]
    calls = {call.id: place for place, reply in replies for call in reply.calls if call.name == "Skill"}
    texts: dict[str, str] = {}
    for place, record in reversed(list(enumerate(records))):
        if not (
            isinstance(record, UserMessage) or (isinstance(record, ToolResult) and record.call_id in calls)
        ):
            continue
        if (found := _SKILL.match(record.text)) and found[1] not in texts:
            if (calls[record.call_id] if isinstance(record, ToolResult) else place) in kept:
                texts[found[1]] = ""
            elif len(record.text) <= room:
                texts[found[1]], room = record.text, room - len(record.text)
            else:
                texts[found[1]] = f"Skill {found[1]} is too long to repeat. Load it again if you need it."
    carried = "\n\n".join(filter(None, texts.values()))
    return carried and f"These skills were loaded earlier, and still hold:\n\n{carried}"
