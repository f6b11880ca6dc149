"""Runs a subagent as a task."""

import asyncio
import contextlib
import functools
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from codewave.agent.session import Session
from codewave.base.concurrency import despite_cancel
from codewave.base.text import last_lines
from codewave.core.handle import AgentHandle
from codewave.delegation.approvals import ApprovalWaits
from codewave.errors import ModelError, SessionError, TaskError
from codewave.events import Approver, CallStarted, Event, Listener, Recorded, Retrying, TextDelta
from codewave.project.agent_types import GENERAL_PURPOSE, AgentType
from codewave.records import Notice, Reply, ToolResult
from codewave.tasks.hosted import HostedTask
from codewave.tasks.scope import TaskScope
from codewave.tasks.task import Task

# Makes an agent of a type on a session. The string is the name under which it asks for approvals.
MakeAgent = Callable[[AgentType, Session, Listener, Approver | None, str], AgentHandle]


class Subagents:
    def __init__(
        self,
        tasks: TaskScope,
        types: Mapping[str, AgentType],
        make_agent: MakeAgent,
        slots: asyncio.Semaphore,
        approver: Approver | None,
    ) -> None:
        self.types = types
        self._tasks, self._make_agent, self._slots, self._approver = tasks, make_agent, slots, approver
        self._waits = ApprovalWaits()

    def start(
        self,
        description: str,
        prompt: str,
        type_name: str | None = None,
        *,
        background: bool,
        resume: str | None = None,
        within: HostedTask | None = None,
    ) -> HostedTask:
        """`resume` is a finished subagent's task id; `within` is the workflow that this is a step of."""
        earlier = self._resumable(resume) if resume else None
        name = earlier.record.job.get("type", GENERAL_PURPOSE) if earlier else type_name or GENERAL_PURPOSE
        kind = next((kind for kind in self.types.values() if kind.name.lower() == name.strip().lower()), None)
        if kind is None:
            raise TaskError(f"There is no subagent type {name!r}.", f"The types are {', '.join(self.types)}.")
        work = functools.partial(self._run, kind, prompt, earlier, within)
        task = self._tasks.start_hosted("subagent", description, background, work)
        task.remember(type=kind.name)
        return task

    def _resumable(self, task_id: str) -> Task:
        task = self._tasks.find(task_id)
        if task.state.type != "subagent":
            raise TaskError(f"Task {task.id} is not a subagent.", "Give a subagent's id as resume.")
        if task.running:
            raise TaskError(f"Subagent {task.id} is still running.", "Wait for its notice, or stop it first.")
        return task

    async def _run(
        self, kind: AgentType, prompt: str, earlier: Task | None, within: HostedTask | None, task: HostedTask
    ) -> str:
        if self._slots.locked():
            task.change(waiting_for="slot")
            task.write("Waiting for another subagent to finish.\n")
        async with self._slots, contextlib.AsyncExitStack() as stack:
            if task.state.waiting_for:
                task.change(waiting_for=None)
            session = Session(task.id, _history_of(task))
            if earlier:
                session = await despite_cancel(_continued(earlier, task, stack))
            approver = self._approver and self._waits.marking([task, *filter(None, [within])], self._approver)
            asker = f"{task.state.title} ({kind.name})"
            handle = self._make_agent(kind, session, functools.partial(_log, task), approver, asker)
            stack.push_async_callback(lambda: despite_cancel(handle.dispose()))
            handle.agent.send(prompt)
            outcome = await handle.when_finished()
        if outcome is None or outcome.status != "completed":
            raise ModelError(outcome.reason if outcome else "It gave no answer.")
        return outcome.text


def _history_of(task: Task) -> Path:
    return Path(f"{task.record.stem}.jsonl")


async def _continued(earlier: Task, task: Task, stack: contextlib.AsyncExitStack) -> Session:
    """Works on a copy, so that each task has a history of its own, which is pruned with it."""
    try:
        await asyncio.to_thread(shutil.copy, _history_of(earlier), _history_of(task))
    except OSError as error:
        cause = f"The history of subagent {earlier.id} cannot be copied: {error.strerror}."
        raise SessionError(cause, "Start a new subagent instead.") from None
    session = await asyncio.to_thread(Session.reopen, task.id, _history_of(task))
    stack.callback(session.close)
    return session


def _log(task: HostedTask, event: Event) -> None:
    match event:
        case TextDelta(text):
            task.write(text)
        case Recorded(Reply(text=text)) if text:
            task.write("\n")
        case CallStarted(call):
            task.write(f"● {call.name} {' '.join(call.subject[:200].split())}\n")
        case Recorded(ToolResult(text=text)):
            task.write("".join(f"  {line}\n" for line in last_lines(text, 3, 300).split("\n")))
        case Recorded(Notice(task=other, already_heard=False)):
            task.write(f"● Notice of {other.title[:200]}: {other.status}\n")
        case Retrying(reason):
            task.write(f"\n{reason} Trying again.\n")
