"""Runs a subagent as a task."""

import asyncio
import functools
import shutil
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.base.text import last_lines
from codewave.base.values import dataclass
from codewave.errors import ModelError, SessionError, TaskError
from codewave.events import (
    Approval,
    ApprovalRequest,
    Approver,
    CallProgress,
    CallStarted,
    Event,
    Listener,
    Outcome,
    Recorded,
    Retrying,
    TextDelta,
)
from codewave.project.agent_types import GENERAL_PURPOSE, AgentType
from codewave.records import Notice, Reply, ToolResult
from codewave.tasks.hosted import HostedTask
from codewave.tasks.scope import TaskScope
from codewave.tasks.task import Task


@dataclass(frozen=True)
class Assignment:
    """`asker` is the name under which it asks. With a `worktree`, it works in the one of that owner.

    `on_kept` hears where its work is, however it ends.
    """

    kind: AgentType
    log: Path
    is_resumed: bool
    prompt: str
    show: Listener
    ask: Approver | None
    asker: str
    worktree: str
    on_kept: Callable[[str], None]


# Runs an agent to its end.
RunAgent = Callable[[Assignment], Awaitable[Outcome | None]]


class Subagents:
    def __init__(
        self,
        tasks: TaskScope,
        types: Mapping[str, AgentType],
        run_agent: RunAgent,
        slots: asyncio.Semaphore,
        approver: Approver | None,
    ) -> None:
        self.types = types
        self._tasks, self._run_agent, self._slots, self._approver = tasks, run_agent, slots, approver
        self._questions: Counter[str] = Counter()

    def start(
        self,
        description: str,
        prompt: str,
        type_name: str | None = None,
        *,
        background: bool,
        resume: str | None = None,
        within: HostedTask | None = None,
        isolated: bool = False,
    ) -> HostedTask:
        """`resume` is a finished subagent's task id; `within` is the workflow that this is a step of."""
        earlier = self._tasks.resumable(resume, "subagent") if resume else None
        name = earlier.record.job.get("type", GENERAL_PURPOSE) if earlier else type_name or GENERAL_PURPOSE
        kind = next((kind for kind in self.types.values() if kind.name.lower() == name.strip().lower()), None)
        if kind is None:
            raise TaskError(f"There is no subagent type {name!r}.", f"The types are {', '.join(self.types)}.")
        work = functools.partial(self._run, kind, prompt, earlier, within)
        task = self._tasks.start_hosted("subagent", description, background, work)
        isolated = isolated or (kind.isolated and not earlier)
        worktree = (earlier and earlier.record.job.get("worktree")) or (task.id if isolated else "")
        task.remember(type=kind.name, **({"worktree": worktree} if worktree else {}))
        return task

    async def _run(
        self, kind: AgentType, prompt: str, earlier: Task | None, within: HostedTask | None, task: HostedTask
    ) -> str:
        if self._slots.locked():
            task.change(waiting_for="slot")
            task.write("Waiting for another subagent to finish.\n")
        async with self._slots:
            if task.state.waiting_for:
                task.change(waiting_for=None)
            if earlier:
                await despite_cancel(asyncio.to_thread(_copy_history, earlier, task))
            ask = self._approver and functools.partial(
                self._ask, self._approver, [task, *filter(None, [within])]
            )
            asker, show = f"{task.state.title} ({kind.name})", functools.partial(_log, task)
            log, worktree = _history_of(task), task.record.job.get("worktree", "")
            kept = functools.partial(_note_kept, task)
            outcome = await self._run_agent(
                Assignment(kind, log, bool(earlier), prompt, show, ask, asker, worktree, kept)
            )
        where = task.record.answer or ""
        if outcome is None or outcome.status != "completed":
            raise ModelError(outcome.reason if outcome else "It gave no answer.", where)
        # First, since a long answer loses its end.
        return f"{where}\n\n{outcome.text}" if where else outcome.text

    async def _ask(self, approver: Approver, tasks: list[HostedTask], request: ApprovalRequest) -> Approval:
        """The rows of `tasks` show that they wait, for as long as any question of theirs is open."""
        self._count_questions(tasks, 1)
        try:
            return await approver(request)
        finally:
            self._count_questions(tasks, -1)

    def _count_questions(self, tasks: list[HostedTask], change: int) -> None:
        for task in tasks:
            self._questions[task.id] += change
            if task.running:
                task.change(waiting_for="approval" if self._questions[task.id] else None)


def _note_kept(task: HostedTask, where: str) -> None:
    task.write(f"{where}\n")
    task.remember(answer=where)


def _history_of(task: Task) -> Path:
    return Path(f"{task.record.stem}.jsonl")


def _copy_history(earlier: Task, task: Task) -> None:
    """Each task has a history of its own, which is pruned with it."""
    try:
        shutil.copy(_history_of(earlier), _history_of(task))
    except OSError as error:
        cause = f"The history of subagent {earlier.id} cannot be copied: {error.strerror}."
        raise SessionError(cause, "Start a new subagent instead.") from None


def _log(task: HostedTask, event: Event) -> None:
    match event:
        case TextDelta(text):
            task.write(text)
        case Recorded(Reply(text=text)) if text:
            task.write("\n")
        case CallStarted(call):
            task.write(f"● {call.name} {' '.join(call.subject[:200].split())}\n")
        case CallProgress(_, text):
            task.live = _indented(last_lines(text, 20, 2000))
        case Recorded(ToolResult(text=text)):
            task.live = ""
            task.write(_indented(last_lines(text, 3, 300)))
        case Recorded(Notice(task=other, already_heard=False)):
            task.write(f"● Notice of {other.title[:200]}: {other.status}\n")
        case Retrying(reason):
            task.write(f"\n{reason} Trying again.\n")


def _indented(text: str) -> str:
    return "".join(f"  {line}\n" for line in text.split("\n"))
