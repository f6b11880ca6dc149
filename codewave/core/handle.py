"""The powers of an agent's owner."""

import asyncio
from pathlib import Path
from typing import Protocol

from codewave.agent.agent import Agent, AgentIdentity, AgentOptions
from codewave.agent.carried import rewind_session
from codewave.agent.turn import Turn
from codewave.agent.worker import Worker
from codewave.config import PermissionMode
from codewave.errors import UsageError
from codewave.events import Outcome
from codewave.records import UserMessage
from codewave.tasks.scope import TaskScope


class Equipment(Protocol):
    """What was wired around an agent, and is steered through its handle."""

    def options(self) -> AgentOptions: ...

    def set_model(self, spec: str) -> None: ...

    def set_mode(self, mode: PermissionMode) -> None: ...

    async def compact(self, turn: Turn, instructions: str) -> None: ...

    async def restore_files(self, prompt: int, force: bool) -> list[Path]: ...

    async def forget_history(self) -> None:
        """For an engine that keeps a history of its own, which is now out of date."""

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

    async def compact(self, instructions: str = "") -> Outcome:
        """Replaces the history that the model is sent with a summary. It queues and cancels like a prompt."""
        name = UserMessage(text=f"/compact {instructions}".strip())
        return await self._worker.submit(
            name, errand=lambda turn: self._equipment.compact(turn, instructions)
        )

    async def rewind(
        self, prompt: int, *, conversation: bool = True, files: bool = True, force: bool = False
    ) -> None:
        """Cancels, and goes back to just before a prompt of `session.prompts`.

        Unless `force` is given, it raises and changes nothing if someone else changed one of the files later.
        """
        self._worker.refuse_if_closed()
        if prompt not in dict(self.agent.session.prompts):
            raise UsageError(f"There is no prompt number {prompt}.", "Take one from session.prompts.")
        async with self._worker.paused():
            restored = await self._equipment.restore_files(prompt, force) if files else []
            if conversation:
                rewind_session(
                    self.agent.session, prompt, [task.state for task in self._tasks.own() if task.background]
                )
                await self._equipment.forget_history()
            elif restored:
                self.agent.inject(f"The user undid your edits to: {', '.join(map(str, restored))}")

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
