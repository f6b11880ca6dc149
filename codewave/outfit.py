"""Fits one agent out with its tools, its engine and its share of the session's tasks."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from codewave.agent.agent import AgentIdentity, AgentOptions
from codewave.agent.file_memory import FileMemory
from codewave.agent.protocols import Tool
from codewave.agent.session import Session
from codewave.agent.turn import Turn
from codewave.agent.worker import Worker
from codewave.config import PermissionMode
from codewave.core.handle import AgentHandle
from codewave.definitions import Definitions
from codewave.engines.acp.engine import OutsideEngine
from codewave.engines.native.budget import Budget
from codewave.engines.native.compaction import Compactor
from codewave.engines.native.model_loop import ModelLoop
from codewave.engines.native.system_prompt import PLAN_MODE, system_prompt
from codewave.errors import UsageError
from codewave.events import Approver, Listener, ModeChanged, Warned
from codewave.files.buffers import Buffers
from codewave.files.checkpoints import Checkpoints
from codewave.files.writer import FileWriter
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.project.agent_types import SUBAGENT_TOOLS, AgentType
from codewave.shared import Shared, outside_agent
from codewave.tasks.scope import TaskScope
from codewave.tools.bash import BashTool
from codewave.tools.edit import EditTool, WriteTool
from codewave.tools.planning import ExitPlanModeTool
from codewave.tools.read import ReadTool
from codewave.tools.search import GlobTool, GrepTool
from codewave.tools.tasks import TaskInputTool, TaskOutputTool, TaskStopTool
from codewave.tools.web_fetch import WebFetchTool


@dataclass(frozen=True)
class Kit:
    """What a conversation's main agent and its subagents have in common.

    They share one policy, so that a subagent never has more rights, whatever the mode turns to.
    """

    shared: Shared
    definitions: Definitions
    policy: Policy
    budget: Budget
    checkpoints: Checkpoints
    writer: FileWriter
    buffers: Buffers | None
    listener: Listener


class Outfit:
    """Is the agent's engine too: it hands each turn to the one that the model's name asks for."""

    def __init__(
        self,
        kit: Kit,
        scope: TaskScope,
        model: str | None,
        approver: Approver | None,
        kind: AgentType | None = None,
        asker: str | None = None,
    ) -> None:
        self.model = model
        self.gate = Gate(kit.policy, approver, kit.listener, asker, bool(kind and kind.read_only))
        self._files = FileMemory()
        self.seen = self._files.for_mentions
        self.on_close = contextlib.AsyncExitStack()
        self._kit, self._scope, self._approver, self._kind = kit, scope, approver, kind
        self._tools = [tool for tool in self._basic_tools() if kind is None or tool.name in kind.tools]
        self._system = system_prompt(
            kit.shared.folders.project, kind.instructions if kind else None, kit.definitions.instructions
        )
        self._outside: dict[str, OutsideEngine] = {}
        self._loop = ModelLoop(
            lambda: kit.shared.models.get(self.model),
            self._system_now,
            self._tools_now,
            Compactor(lambda: (task.state for task in scope.own() if task.background)),
            kit.budget,
            scope.owner,
        )

    def start(self, session: Session, name: str, listener: Listener) -> tuple[Worker, AgentHandle]:
        session.listener, session.secrets = listener, self._kit.shared.models.secrets
        self._files.follow(session)
        if self._kind:
            self.on_close.callback(self._tell_of_unsaved, session)
        worker = Worker(session, self, listener, self._kit.shared.settings.cancel_timeout)
        return worker, AgentHandle(worker, AgentIdentity(session.id, name), self._scope, self)

    def add_tools(self, *tools: Tool) -> None:
        self._tools += tools

    def _system_now(self) -> str:
        return f"{self._system}\n\n{PLAN_MODE}" if self._kit.policy.mode == "plan" else self._system

    def _tools_now(self) -> list[Tool]:
        tools = list(self._tools)
        if self._kind is None and self._approver and self._kit.policy.mode == "plan":
            tools.append(ExitPlanModeTool(self.gate, lambda: self.set_mode("default")))
        if self._kind is None or self._kind.tools == SUBAGENT_TOOLS:
            tools += self._kit.shared.mcp.tools(self.gate)
        return tools

    async def run_turn(self, turn: Turn) -> None:
        name = outside_agent(self.model)
        await (self._loop if name is None else self._outside_engine(name)).run_turn(turn)

    async def compact(self, turn: Turn, instructions: str) -> None:
        if outside_agent(self.model) is not None:
            raise UsageError("An outside agent keeps its own history.", "It compacts that by itself.")
        await self._loop.compact(turn, instructions)

    def options(self) -> AgentOptions:
        return AgentOptions(self.model, self._kit.policy.mode)

    def set_model(self, spec: str) -> None:
        self.model = self._kit.shared.check_model(spec)

    def set_mode(self, mode: PermissionMode) -> None:
        if mode not in get_args(PermissionMode):
            raise UsageError(
                f"There is no mode {mode!r}.", f"Use one of {', '.join(get_args(PermissionMode))}."
            )
        if mode != self._kit.policy.mode:
            self._kit.policy.mode = mode
            self._kit.listener(ModeChanged(mode))

    async def restore_files(self, prompt: int, force: bool) -> list[Path]:
        async with self._kit.writer.lock:  # a background subagent may be editing
            return await self._kit.checkpoints.restore(prompt, force)

    async def forget_history(self) -> None:
        await asyncio.gather(*(engine.close() for engine in self._outside.values()))

    async def close(self) -> None:
        await self.forget_history()
        await self.on_close.aclose()

    def _tell_of_unsaved(self, session: Session) -> None:
        if cause := session.save():
            self._kit.listener(Warned(f"The history of subagent {session.id} is not saved whole: {cause}."))

    def _outside_engine(self, name: str) -> OutsideEngine:
        kit, shared = self._kit, self._kit.shared
        if name not in self._outside:
            self._outside[name] = OutsideEngine(
                name,
                shared.agent_settings(name),
                shared.folders.project,
                self._scope,
                self.gate,
                self._approver,
                kit.writer,
                shared.environment,
                kit.listener,
                shared.settings.cancel_timeout,
                lambda: "plan" if self._kind and self._kind.read_only else kit.policy.mode,
            )
        return self._outside[name]

    def _basic_tools(self) -> list[Tool]:
        shared, scope, gate, writer = self._kit.shared, self._scope, self.gate, self._kit.writer
        root, buffers = shared.folders.project, self._kit.buffers
        return [
            BashTool(scope, gate, shared.settings.tasks.timeout),
            ReadTool(root, gate, self._files.for_tools, buffers),
            EditTool(root, gate, self._files.for_tools, writer, buffers),
            WriteTool(root, gate, self._files.for_overwriting, writer, buffers),
            GlobTool(root, gate),
            GrepTool(root, gate),
            TaskOutputTool(scope, gate),
            TaskStopTool(scope, gate),
            TaskInputTool(scope, gate),
            WebFetchTool(gate),
        ]
