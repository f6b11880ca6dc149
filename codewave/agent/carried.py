"""The facts that must outlive a compaction or a rewind, whatever a summary says."""

import json
from collections.abc import Iterable, Sequence

from codewave.agent.session import Session
from codewave.records import BackgroundTask, Context, Notice, Record, Reply, Rewound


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
