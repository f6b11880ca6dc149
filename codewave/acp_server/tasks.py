"""A session's background tasks: as data for the extension methods, and in words for any editor."""

import asyncio
from collections.abc import Sequence

from codewave.acp_server.stdio import Json
from codewave.base.markdown import code, escaped, fenced, one_line
from codewave.base.text import last_lines, plain
from codewave.core.conversation import Conversation
from codewave.errors import TaskError
from codewave.records import ENDED, MATCHED, BackgroundTask, Notice, format_duration
from codewave.tasks.sampling import Sampler

MAX_LINES, MAX_CHARACTERS = 200, 20_000

_MARKS = {"running": "●", "completed": "✓", "failed": "✗", "killed": "■"}


def listing(tasks: Sequence[BackgroundTask]) -> Json:
    return {"tasks": [task.model_dump(mode="json") for task in tasks]}


async def measured(conversation: Conversation) -> list[BackgroundTask]:
    """With ports, CPU and memory. The list is read after the measuring, so that it is never stale."""
    records = [task.record for task in conversation.scope.visible().values()]
    samples = await asyncio.to_thread(Sampler().sample, records)
    return [
        t.model_copy(update=samples.get(t.id)) if t.running else t for t in conversation.background_tasks()
    ]


def find(conversation: Conversation, task_id: str) -> BackgroundTask:
    for task in conversation.background_tasks():
        if task.id == task_id:
            return task
    raise TaskError(
        f"Task {task_id[:80]!r} was not found in this session.", "List the tasks to see their ids."
    )


async def output(conversation: Conversation, task_id: str) -> Json:
    task = find(conversation, task_id)
    tails = await conversation.tasks.output(task_id)
    if task.running and not (task := find(conversation, task_id)).running:
        # A client stops asking once the task has ended, so this answer must have its last words.
        tails = await conversation.tasks.output(task_id)
    return {
        "status": task.status,
        "exitCode": task.exit_code,
        "outputPath": task.output_path,
        "stdout": _last(tails.stdout),
        "stderr": _last(tails.stderr),
        "output": _last(tails.text),
    }


async def stop(conversation: Conversation, task_id: str) -> BackgroundTask:
    """Gives the task as it ended, which may have been before the stop."""
    await conversation.tasks.stop(find(conversation, task_id).id)
    return find(conversation, task_id)


def table(tasks: Sequence[BackgroundTask]) -> str:
    if not tasks:
        return "No background tasks."
    rows = [
        f"| {task.id} | {task.type} | {_status(task)} | {format_duration(task.seconds)} "
        f"| {escaped(one_line(task.title))} |"
        for task in tasks
    ]
    hint = "`/tasks ID` shows a task's output, and `/tasks stop ID` stops it."
    return "\n".join(["| ID | Type | Status | Time | Task |", "|---|---|---|---|---|", *rows, "", hint])


async def detail(conversation: Conversation, task_id: str) -> str:
    printed = await output(conversation, task_id)
    task = find(conversation, task_id)
    parts = [summary(task)]
    if task.command and task.description:
        parts.append(f"Command: {code(task.command)}")
    if task.steps:
        parts.append("\n".join(f"- {code(step.id)} {step.status}" for step in task.steps))
    parts.append(f"Log: {code(task.output_path)}")
    names = ("output",) if task.type == "subagent" else ("stdout", "stderr")
    streams = [f"{name}:\n{fenced(printed[name])}" for name in names if printed[name]]
    return "\n\n".join(parts + (streams or ["No output."]))


def summary(task: BackgroundTask) -> str:
    facts = [_status(task), format_duration(task.seconds)]
    if task.exit_code is not None:
        facts.append(f"exit code {task.exit_code}")
    reason = f" {escaped(task.reason)}" if task.reason else ""
    return f"{_MARKS[task.status]} {_name(task)}: {', '.join(facts)}.{reason}"


def news(notice: Notice) -> str:
    if notice.event == ENDED:
        headline = summary(notice.task)
        quoted = "" if notice.error_tail == notice.task.reason else notice.error_tail
    else:
        what = "printed a watched line" if notice.event == MATCHED else "waits for input"
        headline, quoted = f"{_MARKS['running']} {_name(notice.task)} {what}.", notice.detail
    return f"{headline}\n{fenced(quoted)}" if quoted else headline


def _name(task: BackgroundTask) -> str:
    return f"Task {task.id} ({code(one_line(task.title))})"


def _status(task: BackgroundTask) -> str:
    needs = f", needs {task.waiting_for}" if task.running and task.waiting_for else ""
    return task.status + needs + "".join(f" :{port}" for port in task.ports)


def _last(text: str) -> str:
    return last_lines(plain(text), MAX_LINES, MAX_CHARACTERS)
