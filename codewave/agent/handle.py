"""The powers of an agent's owner."""

import asyncio
from typing import Protocol

from codewave.agent.agent import Agent, AgentIdentity, AgentOptions
from codewave.agent.worker import Worker
from codewave.config import PermissionMode
from codewave.events import Outcome
from codewave.tasks.scope import TaskScope


class Equipment(Protocol):
    """What was wired around an agent, and is steered through its handle."""

    def options(self) -> AgentOptions: ...

    def set_model(self, spec: str) -> None: ...

    def set_mode(self, mode: PermissionMode) -> None: ...

    async def close(self) -> None:
        """Called once, when the agent's worker and tasks are gone."""


class AgentHandle:
    def __init__(
        self, worker: Worker, identity: AgentIdentity, tasks: TaskScope, equipment: Equipment
    ) -> None:
        self.agent = Agent(worker, identity, equipment.options)
        self._worker, self._tasks, self._equipment = worker, tasks, equipment
        self._disposal: asyncio.Task[None] | None = None
        tasks.report_to(lambda task: worker.hear(task.notices()))

    def background(self) -> bool:
        """Ctrl-B: releases every attached call and ends the turn. False if nothing was attached."""
        return self._worker.release()

    def set_model(self, spec: str) -> None:
        """Takes `provider:name`, from the next model request on."""
        self._equipment.set_model(spec)

    def set_mode(self, mode: PermissionMode) -> None:
        self._equipment.set_mode(mode)

    async def when_finished(self) -> Outcome | None:
        """Waits until nothing more will happen by itself, and gives the last turn's outcome.

        The agent is then idle, and either no task runs whose notice it would answer, or its last turn
        failed or met a limit.
        """
        await self._worker.changes.until(self._is_finished)
        return self._worker.last_outcome

    async def dispose(self) -> None:
        """Cancels, waits for the worker, and stops the agent's tasks, except kept ones."""
        if self._disposal is None:
            self._worker.close()
            self._disposal = asyncio.create_task(self._dispose(), name="dispose")
        await asyncio.shield(self._disposal)

    def _is_finished(self) -> bool:
        last = self._worker.last_outcome
        broken = last is not None and last.status in ("failed", "limit")
        status = self._worker.status
        return status == "disposed" or (status == "idle" and (broken or not self._tasks.has_pending_work()))

    async def _dispose(self) -> None:
        try:
            await asyncio.gather(self._worker.exited(), self._tasks.close())
        finally:
            await self._equipment.close()
            self._worker.session.close()
