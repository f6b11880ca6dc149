"""A session's background tasks: as data for the extension methods, and in words for any editor."""

from collections.abc import Sequence
from dataclasses import replace

from codewave.acp_server.stdio import Json
from codewave.base.markdown import code, escaped, fenced, one_line
from codewave.errors import TaskError, UsageError
from codewave.protocol.client import Client
from codewave.protocol.requests import GetTaskOutput, MeasureTasks, StopTask
from codewave.protocol.task_report import task_report
from codewave.records import ENDED, MATCHED, BackgroundTask, Notice, format_duration

_MARKS = {"running": "●", "completed": "✓", "failed": "✗", "killed": "■"}


def listing(tasks: Sequence[BackgroundTask]) -> Json:
    return {"tasks": [task.model_dump(mode="json") for task in tasks]}


def _find(client: Client, task_id: str) -> BackgroundTask:
    if task := client.snapshot.tasks_by_id.get(task_id):
        return task
    raise TaskError(
        f"Task {task_id[:80]!r} was not found in this session.", "List the tasks to see their ids."
    )


async def output(client: Client, task_id: str) -> Json:
    task = _find(client, task_id)
    tails = await client.request(GetTaskOutput(task_id))
    if task.running and not (task := _find(client, task_id)).running:
        # A client stops asking once the task has ended, so this answer must have its last words.
        tails = await client.request(GetTaskOutput(task_id))
    if task.running and task.type == "subagent":  # Only its text has what its present command prints.
        tails = replace(tails, stdout=tails.text)
    return task_report(task, tails)


async def stop(client: Client, task_id: str) -> tuple[BackgroundTask, str]:
    """Gives the task as it ended, perhaps before the stop. Or else, in words, why the stop is pending."""
    task = _find(client, task_id)
    try:
        await client.request(StopTask(task.id))
    except TaskError as error:
        if not task.machine:
            raise
        return (task := _find(client, task_id)), str(error) * task.running
    return _find(client, task_id), ""


async def view(client: Client, argument: str) -> str:
    """The answer to `/tasks`."""
    match argument.split():
        case []:
            return _table(await client.request(MeasureTasks()))
        case ["stop", task_id]:
            if not (task := _find(client, task_id)).running:
                return f"Task {task.id} has already finished ({task.status})."
            _, pending = await stop(client, task_id)
            return escaped(pending) or f"Stopped task {task.id}."
        case [task_id] if task_id != "stop":
            return await _detail(client, task_id)
    raise UsageError("/tasks cannot use that.", "Type /tasks, /tasks ID or /tasks stop ID.")


def _table(tasks: Sequence[BackgroundTask]) -> str:
    if not tasks:
        return "No background tasks."
    rows = [
        f"| {task.id} | {task.type} | {_status(task)} | {format_duration(task.seconds)} "
        f"| {escaped(one_line(task.title))} |"
        for task in tasks
    ]
    hint = "`/tasks ID` shows a task's output, and `/tasks stop ID` stops it."
    return "\n".join(["| ID | Type | Status | Time | Task |", "|---|---|---|---|---|", *rows, "", hint])


async def _detail(client: Client, task_id: str) -> str:
    printed = await output(client, task_id)
    task = _find(client, task_id)
    parts = [_summary(task)]
    if task.command and task.description:
        parts.append(f"Command: {code(task.command)}")
    if task.running and task.machine_note:
        parts.append(escaped(task.machine_note))
    if task.steps:
        parts.append("\n".join(f"- {code(step.id)} {step.status}" for step in task.steps))
    parts.append(f"Log: {code(task.output_path)}")
    names = ("output",) if task.type == "subagent" else ("stdout", "stderr")
    streams = [f"{name}:\n{fenced(printed[name])}" for name in names if printed[name]]
    return "\n\n".join(parts + (streams or ["No output."]))


def _summary(task: BackgroundTask) -> str:
    facts = [_status(task), format_duration(task.seconds)]
    if task.exit_code is not None:
        facts.append(f"exit code {task.exit_code}")
    reason = f" {escaped(task.reason)}" if task.reason else ""
    return f"{_MARKS[task.status]} {_name(task)}: {', '.join(facts)}.{reason}"


def news(notice: Notice) -> str:
    if notice.event == ENDED:
        headline = _summary(notice.task)
        quoted = "" if notice.error_tail == notice.task.reason else notice.error_tail
    else:
        what = "printed a watched line" if notice.event == MATCHED else "waits for input"
        headline, quoted = f"{_MARKS['running']} {_name(notice.task)} {what}.", notice.detail
    return f"{headline}\n{fenced(quoted)}" if quoted else headline


def _name(task: BackgroundTask) -> str:
    return f"Task {task.id} ({code(one_line(task.title))})"


def _status(task: BackgroundTask) -> str:
    needs = f", needs {task.waiting_for}" if task.running and task.waiting_for else ""
    status = (task.running and task.machine_state) or task.status
    place = f" on {escaped(task.machine)}" if task.machine else ""
    return status + place + needs + "".join(f" :{port}" for port in task.ports)
