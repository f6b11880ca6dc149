"""Wires one session: its main agent, its tasks, and the subagents that it starts."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from codewave.agent.agent import AgentIdentity, AgentOptions
from codewave.agent.handle import AgentHandle
from codewave.agent.protocols import Tool
from codewave.agent.session import Session
from codewave.agent.worker import Worker
from codewave.concurrency import Changes, despite_cancel
from codewave.config import Folders, PermissionMode, Settings
from codewave.engines.budget import Budget
from codewave.engines.model_loop import ModelLoop
from codewave.engines.system_prompt import system_prompt
from codewave.errors import UsageError
from codewave.events import (
    Approval,
    ApprovalRequest,
    Approver,
    CommandProgress,
    Event,
    Listener,
    Recorded,
    TaskChanged,
)
from codewave.files.seen import SeenFiles
from codewave.files.writer import FileWriter
from codewave.jobs.subagents import Subagents
from codewave.jobs.workflows import Workflows
from codewave.llm.pool import ModelPool
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.project.agent_types import AgentType
from codewave.project.workflows import load_workflow
from codewave.records import BackgroundTask, Context, Reply, SubagentUsage, UserCommand
from codewave.tasks.command import CommandTask
from codewave.tasks.keeper.text import plain
from codewave.tasks.local import LocalTasks
from codewave.tasks.scope import Command, TaskScope
from codewave.tasks.shell import Shell
from codewave.tasks.spawner import Spawner
from codewave.tasks.store import MAIN
from codewave.tasks.supervisor import Supervisor
from codewave.tasks.task import Task
from codewave.tools.bash import BashTool
from codewave.tools.edit import EditTool, WriteTool
from codewave.tools.jobs import AgentTool, WorkflowTool
from codewave.tools.read import ReadTool
from codewave.tools.reports import OUTPUT_CHARACTERS, whereabouts
from codewave.tools.search import GlobTool, GrepTool
from codewave.tools.tasks import TaskInputTool, TaskOutputTool, TaskStopTool


@dataclass(frozen=True)
class Shared:
    """What the conversations of one workspace have in common."""

    folders: Folders
    settings: Settings
    models: ModelPool
    environment: Callable[[], Mapping[str, str]]
    subagent_slots: asyncio.Semaphore
    spawner: Spawner = field(default_factory=Spawner)
    writer: FileWriter = field(default_factory=FileWriter)
    task_changes: Changes = field(default_factory=Changes)


@dataclass
class _Equipment:
    shared: Shared
    policy: Policy
    model: str | None
    on_close: Callable[[], Awaitable[None]] | None = None

    def options(self) -> AgentOptions:
        return AgentOptions(self.model, self.policy.mode)

    def set_model(self, spec: str) -> None:
        self.model = self.shared.models.get(spec).choice.label

    def set_mode(self, mode: PermissionMode) -> None:
        if mode not in get_args(PermissionMode):
            raise UsageError(
                f"There is no mode {mode!r}.", f"Use one of {', '.join(get_args(PermissionMode))}."
            )
        self.policy.mode = mode

    async def close(self) -> None:
        if self.on_close:
            await self.on_close()


class Conversation:
    """What a front end drives. `listener` and `approver` may be replaced at any time."""

    def __init__(
        self,
        shared: Shared,
        session: Session,
        supervisor: Supervisor,
        policy: Policy,
        agent_types: Mapping[str, AgentType],
        approver: Approver | None,
        on_closed: "Callable[[Conversation], None]",
    ) -> None:
        self.listener: Listener = lambda _event: None
        self.approver = approver
        self._shared, self._supervisor, self._policy, self._on_closed = shared, supervisor, policy, on_closed
        self._budget = Budget(shared.settings.max_turns, shared.settings.max_cost)
        self._commands: set[CommandTask] = set()
        self._commands_changed = Changes()

        self.shell = Shell(shared.folders.project, shared.environment)
        self.scope = TaskScope(supervisor, MAIN, self.shell)
        self.tasks = LocalTasks(lambda: [self.scope], shared.task_changes)
        ask = self._ask if approver else None
        gate = Gate(policy, ask, self._emit)
        subagents = Subagents(self.scope, agent_types, self._make_subagent, shared.subagent_slots, ask)
        self._workflows = Workflows(self.scope, subagents, gate)
        tools = [
            *self._tools(self.scope, gate),
            AgentTool(subagents, gate),
            WorkflowTool(self._workflows, gate),
        ]

        equipment = _Equipment(shared, policy, shared.settings.model, self._close)
        self._worker = self._start_worker(session, equipment, tools, None, self._emit)
        self.handle = AgentHandle(self._worker, AgentIdentity(session.id, MAIN), self.scope, equipment)
        self.agent = self.handle.agent
        supervisor.observers.append(self._task_changed)
        for task in self.scope.own():
            self._worker.hear(task.notices(), waking=False)

    @property
    def is_aside(self) -> bool:
        return self._worker.parks_notices

    def background_tasks(self) -> list[BackgroundTask]:
        return self.tasks.current()

    def set_aside(self) -> None:
        """Ends its turn and starts no more. Its background tasks go on, and their notices are parked."""
        self._worker.parks_notices = True
        self.agent.cancel()
        self.stop_commands()
        self._shared.task_changes.announce()

    def bring_back(self) -> None:
        self._worker.parks_notices = False

    async def when_stopped(self) -> None:
        """Returns once a cancel has run its course, even if a new turn follows at once."""
        await self._worker.changes.until(lambda: self.agent.status != "terminating")

    async def run_command(self, text: str) -> None:
        """The person's own `!command`. It starts no turn; its output goes with the next one."""
        self._worker.refuse_if_closed()
        task = self.scope.start_command(Command(text))
        task.on_progress = lambda tail: self._emit(CommandProgress(task.state, plain(tail)))
        self._commands.add(task)
        self._emit(CommandProgress(task.state, ""))
        try:
            await task.attend()
        finally:
            await despite_cancel(self._record_command(task))

    def stop_commands(self) -> bool:
        running = [task for task in self._commands if task.running]
        for task in running:
            task.stop("user")
        return bool(running)

    async def start_workflow(self, name: str) -> BackgroundTask:
        self._worker.refuse_if_closed()
        task = await self._workflows.start(
            *await asyncio.to_thread(load_workflow, self._shared.folders, name)
        )
        self._worker.park(Context(text=f"The user started the saved workflow {name}.\n{whereabouts(task)}"))
        return task.state

    async def _record_command(self, task: CommandTask) -> None:
        output = await self.scope.collect(task, OUTPUT_CHARACTERS)
        if task.record.leftover_id:
            output += f"\n[It left processes running, as task {task.record.leftover_id}.]"
        output += task.state.reason or ""
        self._emit(CommandProgress(task.state, output))
        self._worker.park(UserCommand(task=task.state, output=output))
        self._commands.discard(task)
        self._commands_changed.announce()

    def _tools(self, scope: TaskScope, gate: Gate) -> list[Tool]:
        root, seen, writer = self._shared.folders.project, SeenFiles(), self._shared.writer
        return [
            BashTool(scope, gate, self._shared.settings.tasks.timeout),
            ReadTool(root, gate, seen),
            EditTool(root, gate, seen, writer),
            WriteTool(root, gate, seen, writer),
            GlobTool(root, gate),
            GrepTool(root, gate),
            TaskOutputTool(scope, gate),
            TaskStopTool(scope, gate),
            TaskInputTool(scope, gate),
        ]

    def _start_worker(
        self, session: Session, equipment: _Equipment, tools: list[Tool], role: str | None, listener: Listener
    ) -> Worker:
        shared = self._shared
        system = system_prompt(shared.folders.project, role)
        engine = ModelLoop(
            lambda: shared.models.get(equipment.model), system, tools, self._budget, is_main=role is None
        )
        session.listener = listener
        return Worker(session, engine, listener, shared.settings.cancel_timeout)

    def _make_subagent(
        self, kind: AgentType, session: Session, listener: Listener, approver: Approver | None, asker: str
    ) -> AgentHandle:
        def observe(event: Event) -> None:
            listener(event)
            if isinstance(event, Recorded) and isinstance(reply := event.record, Reply) and reply.model:
                self.agent.session.append(SubagentUsage(model=reply.model, usage=reply.usage))

        model = self.agent.options.model
        if kind.model:
            model = (
                kind.model if ":" in kind.model or not model else f"{model.partition(':')[0]}:{kind.model}"
            )
        # The parent's policy, so that a subagent never has more rights, whatever the mode turns to.
        gate = Gate(self._policy, approver, self._emit, asker, kind.read_only)
        scope = TaskScope(self._supervisor, session.id, self.shell.copy())
        tools = [tool for tool in self._tools(scope, gate) if tool.name in kind.tools]
        equipment = _Equipment(self._shared, self._policy, model)
        worker = self._start_worker(session, equipment, tools, kind.instructions, observe)
        return AgentHandle(worker, AgentIdentity(session.id, kind.name), scope, equipment)

    def _task_changed(self, task: Task) -> None:
        if task.background:
            self._shared.task_changes.announce()
            self._emit(TaskChanged(task.state))

    def _emit(self, event: Event) -> None:
        try:
            self.listener(event)
        except Exception as error:  # noqa: BLE001 - a fault in a front end must not stop the worker
            asyncio.get_running_loop().call_exception_handler(
                {"message": "A listener failed", "exception": error}
            )

    async def _ask(self, request: ApprovalRequest) -> Approval:
        return await self.approver(request) if self.approver else Approval("deny")

    async def _close(self) -> None:
        await self._supervisor.close()
        await self._commands_changed.until(lambda: not self._commands)
        self._on_closed(self)
