"""The powers of an agent's owner."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import field
from pathlib import Path

from codewave.agent.agent import Agent
from codewave.agent.carried import rewind_session
from codewave.agent.worker import Worker
from codewave.base.values import dataclass
from codewave.config import PermissionMode
from codewave.engines.switch import EngineSwitch
from codewave.errors import UsageError
from codewave.events import Listener, ModelChanged, Outcome
from codewave.files.checkpoint_store import Undoing
from codewave.files.checkpoints import Checkpoints, Theirs
from codewave.files.text import printable
from codewave.protocol.requests import listing
from codewave.records import Context, Restoration, Rewound
from codewave.tasks.scope import TaskScope

_MAX_NAMED = 50


@dataclass(eq=False)
class AgentHandle:
    """`_on_close` is awaited in order, once the agent's worker and tasks are gone."""

    agent: Agent
    _worker: Worker
    set_mode: Callable[[PermissionMode], None]
    _engine: EngineSwitch
    _tasks: TaskScope
    _checkpoints: Checkpoints
    _listener: Listener
    _on_close: Sequence[Callable[[], Awaitable[None]]]
    _before_close: Callable[[], None]
    _disposal: asyncio.Task[None] | None = None
    _rewinding: asyncio.Lock = field(default_factory=asyncio.Lock)

    def background(self) -> bool:
        """Ctrl-B: releases every attached call and ends the turn. False if nothing was attached."""
        return self._worker.release()

    def set_model(self, spec: str) -> None:
        """Takes `provider:name`, from the next model request on."""
        self._listener(ModelChanged(self._engine.set_model(spec)))

    async def compact(self, instructions: str = "") -> Outcome:
        """Replaces the history that the model is sent with a summary. It queues and cancels like a prompt."""
        return await self._worker.compact(instructions)

    async def rewind(
        self,
        prompt: int,
        *,
        conversation: bool = True,
        files: bool = True,
        force: bool = False,
        keep_theirs: bool = False,
    ) -> None:
        """Cancels, and goes back to just before a prompt of `session.prompts`.

        If someone else changed one of the files, it raises and changes nothing, unless it is to `force`
        them back too, or to `keep_theirs` as they are.
        """
        self._worker.refuse_if_closed()
        self._refuse_unknown(prompt)
        async with self._worker.paused(), self._rewinding:
            self._refuse_unknown(prompt)  # Another screen may have rewound meanwhile.
            theirs, cuts = _theirs(force, keep_theirs), len(self.agent.session.rewinds) + conversation
            restored = (
                await self._checkpoints.restore(prompt, theirs, None, cuts, conversation) if files else []
            )
            if conversation:
                rewind_session(
                    self.agent.session, prompt, [task.state for task in self._tasks.own() if task.background]
                )
                await self._engine.end_outside_agents()
            elif restored:
                self._tell("undid", restored)

    async def undo_rewind(self, *, force: bool = False, keep_theirs: bool = False) -> None:
        """Takes back the last rewind or revert since the newest prompt. The keywords are as in `rewind`."""
        self._worker.refuse_if_closed()
        if not await self.can_undo_rewind():
            raise UsageError("There is no rewind to undo.", "One can be undone until the next prompt.")
        async with self._worker.paused(), self._rewinding:
            of_files, of_conversation = await self._last_rewind()
            changed = await self._checkpoints.redo(of_files, _theirs(force, keep_theirs)) if of_files else []
            if of_conversation:
                self.agent.session.append(Rewound(prompt=self.agent.session.rewinds[-1], undone=True))
                await self._engine.end_outside_agents()
            elif changed:
                self._tell("brought back", changed)

    async def can_undo_rewind(self) -> bool:
        return any(await self._last_rewind())

    async def preview_rewind(self, prompt: int | None) -> tuple[tuple[Restoration, ...], bool]:
        """With no prompt, for `undo_rewind`. Also tells whether that would alter the conversation."""
        if prompt is not None:
            return tuple(await self._checkpoints.preview(prompt)), True
        of_files, of_conversation = await self._last_rewind()
        return tuple(await self._checkpoints.preview_redo(of_files) if of_files else ()), of_conversation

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
            self._before_close()
            self._worker.close()
            self._disposal = asyncio.create_task(self._dispose(), name="dispose")
        await asyncio.shield(self._disposal)

    async def _last_rewind(self) -> tuple[Undoing | None, bool]:
        """What it did to files, and whether it cut the conversation."""
        last, cuts = await self._checkpoints.last_undoing(), len(self.agent.session.rewinds)
        if last and last.cuts >= cuts:
            return last, last.of_conversation and last.cuts == cuts
        return None, cuts > 0

    def _tell(self, verb: str, paths: Sequence[Path]) -> None:
        line = f"You {verb} changes to {listing([path.name for path in paths])}."
        self._worker.park(Context(text=f"The user {verb} your edits to: {_named(paths)}", line=line))

    def _refuse_unknown(self, prompt: int) -> None:
        if prompt not in dict(self.agent.session.prompts):
            raise UsageError(f"There is no prompt number {prompt}.", "Take one from session.prompts.")

    def _is_finished(self) -> bool:
        last = self._worker.last_outcome
        broken = last is not None and last.status in ("failed", "limit")
        status = self._worker.status
        return status == "disposed" or (status == "idle" and (broken or not self._tasks.has_pending_work()))

    async def _dispose(self) -> None:
        try:
            await asyncio.gather(self._worker.exited(), self._tasks.close())
        finally:
            for close in (self._engine.end_outside_agents, *self._on_close):
                await close()
            self._worker.session.close()


def _theirs(force: bool, keep_theirs: bool) -> Theirs:
    return "keep" if keep_theirs else "discard" if force else "ask"


def _named(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - _MAX_NAMED:,} more" * (len(paths) > _MAX_NAMED)
    return printable(", ".join(map(str, paths[:_MAX_NAMED]))) + more
