"""One session as a front end drives it: its main agent, its tasks, and the subagents that it starts."""

import asyncio
from collections.abc import Callable
from functools import partial

from codewave.agent.session import Session
from codewave.base.concurrency import Changes, despite_cancel
from codewave.base.text import plain
from codewave.core.costs import cost_report
from codewave.core.handle import AgentHandle
from codewave.core.mentions import attach_mentions
from codewave.definitions import Definitions
from codewave.delegation.clearance import clear
from codewave.delegation.subagents import Subagents
from codewave.delegation.workflows import Workflows
from codewave.engines.native.budget import Budget
from codewave.events import (
    Approval,
    ApprovalRequest,
    Approver,
    CommandProgress,
    Event,
    Listener,
    Outcome,
    Recorded,
    StatusChanged,
    TaskChanged,
    Warned,
)
from codewave.files import checkpoint_limits
from codewave.files.buffers import Buffers
from codewave.files.checkpoints import Checkpoints
from codewave.outfit import Kit, Outfit
from codewave.permissions.policy import Policy
from codewave.project.agent_types import AgentType
from codewave.project.workflows import load_workflow
from codewave.records import (
    BackgroundTask,
    Compacted,
    Context,
    Image,
    Notice,
    Reply,
    SubagentUsage,
    UserCommand,
    UserMessage,
)
from codewave.shared import Shared
from codewave.tasks.command import CommandTask
from codewave.tasks.local import LocalTasks
from codewave.tasks.reports import OUTPUT_CHARACTERS, whereabouts
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.shell import Shell
from codewave.tasks.store import MAIN
from codewave.tasks.supervisor import Supervisor
from codewave.tasks.task import Task
from codewave.tools.delegation import AgentTool, WorkflowTool
from codewave.tools.planning import TodoWriteTool
from codewave.tools.skill import SkillTool


class Conversation:
    """`listener` and `approver` may be replaced at any time."""

    def __init__(
        self,
        shared: Shared,
        session: Session,
        supervisor: Supervisor,
        policy: Policy,
        definitions: Definitions,
        approver: Approver | None,
        buffers: Buffers | None,
        on_closed: "Callable[[Conversation], None]",
    ) -> None:
        self.listener: Listener = lambda _event: None
        self.approver = approver
        self._shared, self._supervisor, self._on_closed = shared, supervisor, on_closed
        self._commands: set[CommandTask] = set()
        self._commands_changed = Changes()
        self._is_aside = False

        settings = shared.settings
        self.prompt_commands = definitions.prompt_commands
        self.shell = Shell(shared.folders.project, shared.environment, settings.shell.init)
        self.scope = TaskScope(supervisor, MAIN, self.shell, partial(clear, policy))
        self.tasks = LocalTasks(lambda: [self.scope], shared.task_changes)
        self.checkpoints = Checkpoints(
            session.path.parent / checkpoint_limits.FOLDER_NAME, lambda: session.last_prompt_number
        )
        self.writer = shared.writer.observed(self.checkpoints.record)
        budget = Budget(settings.max_turns, settings.max_cost)
        self._kit = Kit(
            shared, definitions, policy, budget, self.checkpoints, self.writer, buffers, self._emit
        )

        ask = self._ask if approver else None
        self._outfit = Outfit(self._kit, self.scope, settings.model, ask)
        gate = self._outfit.gate
        subagents = Subagents(
            self.scope, definitions.agent_types, self._make_subagent, shared.subagent_slots, ask
        )
        self._workflows = Workflows(self.scope, subagents, gate)
        self._outfit.add_tools(
            AgentTool(subagents, gate), WorkflowTool(self._workflows, gate), TodoWriteTool(gate)
        )
        if definitions.skills:
            self._outfit.add_tools(SkillTool(definitions.skills, gate))
        self._outfit.on_close.push_async_callback(self._close)
        self._worker, self.handle = self._outfit.start(session, MAIN, self._observe)
        self.agent = self.handle.agent
        self._worker.parks = self._starts_no_turn

        supervisor.observers.append(self._task_changed)
        for task in self.scope.own():
            self._worker.hear(task.notices(), waking=False)

    @property
    def is_aside(self) -> bool:
        return self._is_aside

    def background_tasks(self) -> list[BackgroundTask]:
        return self.tasks.current()

    def submit(
        self, text: str, images: tuple[Image, ...] = (), steer: bool = False, attached: str = ""
    ) -> "asyncio.Future[Outcome]":
        """`send` or `steer`, with what `attach` gave."""
        return self._worker.submit(
            UserMessage(text=text, attached=attached, images=tuple(images)), steer=steer
        )

    async def attach(self, text: str) -> tuple[str, tuple[Image, ...]]:
        """The text and the images of the files that a prompt mentions as `@path`."""
        root, outfit = self._shared.folders.project, self._outfit
        return await attach_mentions(
            text, root, outfit.seen, outfit.gate, lambda why: self._emit(Warned(why))
        )

    async def cost_report(self) -> str:
        return await asyncio.to_thread(cost_report, list(self.agent.session.spending))

    def set_aside(self) -> None:
        """Ends its turn and starts no more. Its background tasks go on, and their notices are parked."""
        self._is_aside = True
        self.agent.cancel()
        self.stop_commands()
        self._shared.task_changes.announce()

    def bring_back(self) -> None:
        self._is_aside = False

    async def when_stopped(self) -> None:
        """Returns once a cancel has run its course, even if a new turn follows at once."""
        await self._worker.changes.until(lambda: self.agent.status != "terminating")

    async def run_command(self, text: str) -> None:
        """The person's own `!command`. It starts no turn; its output goes with the next one."""
        self._worker.refuse_if_closed()
        task = self.scope.start_command(ShellCommand(text), self.shell.folder_for_person())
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
        description, steps = await asyncio.to_thread(load_workflow, self._shared.folders, name)
        task = await self._workflows.start(description, steps, self.shell.folder_for_person())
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

    def _make_subagent(
        self, kind: AgentType, session: Session, listener: Listener, approver: Approver | None, asker: str
    ) -> AgentHandle:
        def observe(event: Event) -> None:
            listener(event)
            if _is_reply(event):
                scope.shell.note_reply()
            if (
                isinstance(event, Recorded)
                and isinstance(spent := event.record, Reply | Compacted)
                and spent.model
            ):
                self.agent.session.append(SubagentUsage(model=spent.model, usage=spent.usage))

        model = self.agent.options.model
        if kind.model:
            model = (
                kind.model if ":" in kind.model or not model else f"{model.partition(':')[0]}:{kind.model}"
            )
        scope = TaskScope(self._supervisor, session.id, self.shell.copy(), self.scope.clear)
        return Outfit(self._kit, scope, model, approver, kind, asker).start(session, kind.name, observe)[1]

    def _starts_no_turn(self, notice: Notice) -> bool:
        """A subagent has no such notices, since no later prompt would take them along."""
        return notice.task.stopped_by == "user" or self._is_aside or self._outfit.model is None

    def _task_changed(self, task: Task) -> None:
        if task.background:
            self._shared.task_changes.announce()
            self._emit(TaskChanged(task.state))

    def _observe(self, event: Event) -> None:
        if _is_reply(event):
            self.shell.note_reply()
        elif isinstance(event, StatusChanged):
            self._shared.task_changes.announce()  # The control socket's entry is checked then.
        self._emit(event)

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
        await self.checkpoints.close()
        self._on_closed(self)


def _is_reply(event: Event) -> bool:
    return isinstance(event, Recorded) and isinstance(event.record, Reply)
