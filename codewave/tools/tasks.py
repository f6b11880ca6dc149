"""The tools that list, read, stop and type to background tasks."""

import asyncio
import contextlib
import json
import textwrap
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.text import decode, last_lines, marked_end, plain
from codewave.errors import ToolError
from codewave.permissions.actions import Permit, RunCommand, UseTool
from codewave.records import MATCHED, BackgroundTask, format_duration
from codewave.tasks.command import INPUT_SETTLES_SECONDS, CommandTask
from codewave.tasks.log import LogReader
from codewave.tasks.sampling import Sampler
from codewave.tasks.scope import TaskScope, check_pattern
from codewave.tasks.task import OUTPUT_SO_FAR_CHARACTERS, Task, reach_of_ports, result_of, whereabouts
from codewave.tasks.until import matching_line
from codewave.tools.typed import P, Parameters, TypedTool

MAX_INPUT_CHARACTERS = 100_000
MAX_LISTED = 100

_LINES = 100
_MATCHED = "A line matched:"


class _TaskTool(TypedTool[P]):
    def __init__(self, tasks: TaskScope, permit: Permit) -> None:
        self._tasks, self._permit = tasks, permit


class TaskListTool(_TaskTool[Parameters]):
    name = "TaskList"
    description = "List the background tasks of this conversation, with their ids and status."
    parameters = Parameters
    side_by_side = True

    async def perform(self, arguments: Parameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        tasks = [task.state for task in self._tasks.visible().values() if task.background]
        newest = sorted(tasks, key=lambda task: (not task.running, -task.start_time))[:MAX_LISTED]
        lines = [_row(task) for task in newest]
        lines += [f"[{len(tasks) - len(lines)} older ones are left out.]"] * (len(tasks) > len(lines))
        return ToolOutput("\n".join(lines) or "There are no background tasks.")


def _row(task: BackgroundTask) -> str:
    facts = [task.type, task.status, format_duration(task.seconds)]
    facts += [f"exit code {task.exit_code}"] * (task.exit_code is not None)
    facts += filter(None, [task.machine and f"on {task.machine}", task.machine_state])
    facts += [f"waiting for {task.waiting_for}"] * bool(task.waiting_for)
    return f"{task.id} ({', '.join(facts)}): {json.dumps(task.title[:200], ensure_ascii=False)}"


class OutputParameters(Parameters):
    task_id: str
    block: bool = Field(False, description="Wait for its end")
    timeout: float = Field(30_000, ge=0, le=1e12, description="Milliseconds to wait; default 30000")
    until: str = Field("", description="Regex; wait for a matching line, earlier output included")


class TaskOutputTool(_TaskTool[OutputParameters]):
    name = "TaskOutput"
    description = (
        "A background task's status, ports and last output. Wait only if you cannot go on without it."
    )
    parameters = OutputParameters
    side_by_side = True

    async def perform(self, arguments: OutputParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        task = self._tasks.find(arguments.task_id)
        call.if_interrupted(lambda: f"Only the wait ended; task {task.id} was left alone.")
        if arguments.until:
            check_pattern(arguments.until, "until")
        waited = await self._wait(task, arguments, call) if arguments.block or arguments.until else ""
        report = await _report(task, waited)
        if waited.startswith(_MATCHED) and arguments.until == task.record.notify_on:
            # The keeper may be a moment behind.
            return replace(report, heard=(*report.heard, (task.id, MATCHED)))
        return report

    async def _wait(self, task: Task, arguments: OutputParameters, call: Call) -> str:
        waiting = asyncio.create_task(_wait_for(task, arguments.until, arguments.timeout / 1000))
        try:
            with call.releasable(waiting.cancel):
                await asyncio.wait([waiting])
        finally:
            waiting.cancel()
            await asyncio.wait([waiting])
        return "The user ended the wait." if waiting.cancelled() else waiting.result()


async def _wait_for(task: Task, pattern: str, seconds: float) -> str:
    """Says which came first: a matching line, the task's end or the timeout."""
    over = asyncio.Event()

    def asks() -> bool:
        """Waiting out a prompt that only the waiter can answer would be of no use."""
        return not pattern and task.state.waiting_for == "input"

    async def wait_for_end() -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await task.changes.until(lambda: not task.running or asks())
        over.set()

    ending = asyncio.create_task(wait_for_end())
    try:
        line = await (matching_line(task, pattern, over) if pattern else ending)
    finally:
        ending.cancel()
        await asyncio.wait([ending])
    if line is not None:
        return f"{_MATCHED} {last_lines(line, 1, 2000)}"
    if not task.running:
        return "The task ended, and no line matched." if pattern else ""
    return (
        "" if asks() else f"The wait timed out after {format_duration(seconds)}; the task is still running."
    )


class StopParameters(Parameters):
    task_id: str


class TaskStopTool(_TaskTool[StopParameters]):
    name = "TaskStop"
    description = "Stop a background task and all that it started."
    parameters = StopParameters

    async def perform(self, arguments: StopParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        task = self._tasks.find(arguments.task_id)
        leftover = self._tasks.visible().get(task.record.leftover_id or "")
        if leftover and leftover.running:
            leftover.stop("model")
            await leftover.ended()
            return await _report(
                task, f"Task {task.id} had already finished. What it left running was stopped."
            )
        if not task.running and not task.state.is_lost_command:
            return await _report(task, f"Task {task.id} has already finished.")
        call.if_interrupted(lambda: f"It had already taken effect: task {task.id} was told to stop.")
        await task.stop_and_wait("model")
        return await _report(
            task, f"Task {task.id} {'was stopped' if task.state.stopped_by else 'has already finished'}."
        )


class InputParameters(Parameters):
    task_id: str
    text: str = Field(max_length=MAX_INPUT_CHARACTERS)


class TaskInputTool(_TaskTool[InputParameters]):
    name = "TaskInput"
    description = (
        "Type to an interactive task and get the output that follows. "
        "Enter is added, unless the text ends in a control character such as \\n or \\u0003."
    )
    parameters = InputParameters

    async def perform(self, arguments: InputParameters, call: Call) -> ToolOutput:
        task = self._tasks.find(arguments.task_id)
        if not task.running:
            report = await _report(task, f"Task {task.id} has already finished, so nothing was typed.")
            return ToolOutput(report.text, "error", heard=report.heard)
        if not isinstance(task, CommandTask) or not task.state.interactive:
            raise ToolError(f"Task {task.id} takes no input.", "Start the command with interactive: true.")
        running = textwrap.shorten((task.state.command or "")[:1000], 300, placeholder=" …")
        effect = f"It is typed to task {task.id}, which runs: {running}."
        folder = Path(task.record.folder)
        sandbox = task.state.sandbox
        await self._permit.clear(
            RunCommand(self.name, arguments.text, folder, (effect,), sandbox == "online", sandbox is None)
        )
        if task.unfinished_input.strip():  # A deny holds for a line that is typed in pieces, too.
            await self._tasks.clear(task.unfinished_input + arguments.text, folder, True)
        call.if_interrupted(lambda: "It had already taken effect: the text was typed.")
        await task.type(arguments.text if "\0" <= arguments.text[-1:] < " " else arguments.text + "\n")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(INPUT_SETTLES_SECONDS):
                await task.changes.until(lambda: not task.running or task.state.waiting_for)
        return await _report(task, since=task.record.input_offset)


async def _report(task: Task, headline: str = "", since: int | None = None) -> ToolOutput:
    """The state is taken before the output, so that a reported end never comes with a stale tail."""
    record, heard = task.record, task.heard()
    state, note = record.task, task.sandbox_note()
    output = await _latest_output(task, since)
    lines = [headline, whereabouts(task), f"status: {state.status}"]
    if state.exit_code is not None:
        lines.append(f"exit_code: {state.exit_code}")
    if state.waiting_for:
        lines.append(f"waiting_for: {state.waiting_for}")
    if state.running and (sampled := await asyncio.to_thread(Sampler().sampled, [record]))[0].ports:
        lines += [f"ports: {', '.join(map(str, sampled[0].ports))}", reach_of_ports(task)]
    if record.leftover_id:
        lines.append(
            f"The processes that it left running, and their output, became task {record.leftover_id}."
        )
    if state.stopped_by == "user":
        lines.append("The user stopped it.")
    lines += [f"notify_on: {news.detail}" for news in record.news if not news.event.startswith("input")]
    lines += [state.reason or "", f"output:\n{output}" if output.strip() else "(no output)"]
    lines.append(note)
    return ToolOutput("\n".join(filter(None, lines)), heard=heard)


async def _latest_output(task: Task, since: int | None) -> str:
    tails = await task.tails()
    if since is not None and not tails.unlogged:
        with contextlib.suppress(OSError):
            reader = LogReader(task.state.output_path, task.record.log_limit, since)
            following = await asyncio.to_thread(reader.read)
            if len(following) <= OUTPUT_SO_FAR_CHARACTERS:
                return plain(decode(following))
    text = await result_of(task.record, tails)
    return (
        text if task.record.answer is not None else marked_end(plain(text), _LINES, OUTPUT_SO_FAR_CHARACTERS)
    )
