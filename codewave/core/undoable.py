"""Ties snapshots to the times at which an agent may write in ways that no tool records."""

import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from codewave.agent.protocols import Call, Tool, ToolOutput, Wrapped
from codewave.events import Approval, ApprovalRequest, Approver
from codewave.files.watching import Watcher
from codewave.tasks.task import Task

# Those that run programs, or during which a program does what the model asked of it.
_MAY_WRITE = ("Bash", "TaskInput", "TaskOutput", "TaskStop", "Workflow")


class Writing:
    """One agent's. Its calls count as running, except while one waits for the person."""

    def __init__(self, watcher: Watcher | None) -> None:
        self._watcher = watcher
        self._calls = self._questions = 0
        self._is_watched = False

    def watched(self, tool: Tool) -> Tool:
        return Wrapped(tool, self._run) if tool.name in _MAY_WRITE or tool.name.startswith("mcp__") else tool

    @contextlib.asynccontextmanager
    async def call(self) -> AsyncIterator[None]:
        token = _writing.set(self)
        self._calls += 1
        try:
            await self._begin()
            yield
        finally:
            self._calls -= 1
            self._end()
            _writing.reset(token)

    async def ask(self, approver: Approver, request: ApprovalRequest) -> Approval:
        self._questions += 1
        self._end()
        try:
            if self._watcher:  # Or an answer that comes at once could be taken for the call's doing.
                await self._watcher.catch_up(False)
            return await approver(request)
        finally:
            self._questions -= 1
            await self._begin()

    async def _run(self, tool: Tool, arguments: dict[str, Any], call: Call) -> ToolOutput:
        async with self.call():
            return await tool.run(arguments, call)

    async def _begin(self) -> None:
        if self._watcher and self._calls and not self._is_watched:
            self._is_watched = True
            await self._watcher.begin_call()

    def _end(self) -> None:
        if self._watcher and self._is_watched and self._calls <= self._questions:
            self._is_watched = False
            self._watcher.end_call()


_writing: ContextVar[Writing | None] = ContextVar("writing", default=None)


def note_task(watcher: Watcher, task: Task) -> None:
    """A service runs all day, and what changes meanwhile is hardly its doing."""
    if task.background and not task.state.service:
        watcher.note_background(task.state.id, task.running)


def unwatched(approver: Approver) -> Approver:
    """What changes while a question is open is the person's doing."""

    async def ask(request: ApprovalRequest) -> Approval:
        writing = _writing.get()
        return await (writing.ask(approver, request) if writing else approver(request))

    return ask
