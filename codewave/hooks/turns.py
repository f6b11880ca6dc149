"""SessionStart, UserPromptSubmit and Stop: the hooks around the main agent's turns."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from codewave.agent.protocols import Engine
from codewave.agent.turn import Turn
from codewave.errors import CodeWaveError
from codewave.events import Event, StatusChanged, Warned
from codewave.hooks.runner import HookRunner
from codewave.hooks.tidying import Tidying
from codewave.records import Compacted, Context, Record, Reply, UserMessage
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.task import OUTPUT_CHARACTERS

MAX_CONTINUATIONS = 8


class PromptHooks:
    """SessionStart begins as the conversation opens, and what it says goes before the first prompt."""

    def __init__(self, runner: HookRunner, root: Path, scope: TaskScope, is_resumed: bool) -> None:
        self._runner, self._root, self._scope = runner, root, scope
        self._compaction: Record | None = None
        self._untold: list[str] = []
        source = "resume" if is_resumed else "startup"
        has_any = runner.matching("SessionStart", source)
        self._starting = asyncio.create_task(self._start(source), name="SessionStart") if has_any else None

    @property
    def are_due(self) -> bool:
        is_starting = self._starting and not self._starting.done()
        return bool(is_starting or self._untold or self._runner.matching("UserPromptSubmit"))

    async def admit(self, message: UserMessage, park: Callable[[Record], None]) -> UserMessage:
        """The prompt with what hooks add to it. Raises if one refuses it."""
        if self._starting and not self._starting.done():
            await asyncio.wait([self._starting])
        answers = await self._runner.run("UserPromptSubmit", "", {"prompt": message.text}, self._root)
        if reasons := " ".join([*answers.halts, *answers.blocks]):
            raise CodeWaveError(f"A hook refused the prompt, so it was not sent: {reasons}")
        while self._untold:  # Not as a part of the prompt, which may be taken back or rewound.
            park(Context(text=f"[From a hook] {self._untold.pop(0)}", topic="the session's start"))
        added = [f"[From a hook] {text}" for text in answers.context]
        return message.having(attached="\n\n".join(filter(None, [message.attached, *added])))

    async def after_compaction(self, history: Sequence[Record]) -> Mapping[str, str]:
        last = next((record for record in reversed(history) if isinstance(record, Compacted | Reply)), None)
        if not isinstance(last, Compacted) or last is self._compaction:
            return {}
        answers = await self._runner.run("SessionStart", "compact", {"source": "compact"}, self._root)
        self._compaction = last
        return {"the SessionStart hooks": "\n\n".join(answers.context)} if answers.context else {}

    def hear(self, event: Event) -> None:
        if self._starting and event == StatusChanged("terminating"):
            self._starting.cancel()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])

    async def _start(self, source: str) -> None:
        with tempfile.NamedTemporaryFile(prefix="codewave-hook-") as exports:
            variables = {"CLAUDE_ENV_FILE": exports.name}
            answers = await self._runner.run(
                "SessionStart", source, {"source": source}, self._root, variables
            )
            self._untold = answers.context
            if os.path.getsize(exports.name):  # noqa: ASYNC240 - a file of ours, in the temporary folder
                task = self._scope.start_command(ShellCommand(f". {shlex.quote(exports.name)}"))
                await task.attend()
                await self._scope.collect(task, OUTPUT_CHARACTERS)


class StopHooks:
    """An engine that goes on for as long as a Stop hook tells it to."""

    def __init__(self, engine: Engine, runner: HookRunner, root: Path, tidying: Tidying) -> None:
        self._engine, self._runner, self._root, self._tidying = engine, runner, root, tidying

    async def run_turn(self, turn: Turn) -> None:
        for continued in range(MAX_CONTINUATIONS + 1):
            await self._engine.run_turn(turn)
            if turn.outcome or turn.released or not self._runner.matching("Stop"):
                return
            facts = {"stop_hook_active": continued > 0, "last_assistant_message": turn.last_text}
            async with self._tidying.allowed():
                answers = await self._runner.run("Stop", "", facts, self._root)
            if answers.halts or not answers.blocks:
                return
            reasons = "\n".join(answers.blocks)
            if continued == MAX_CONTINUATIONS:
                turn.emit(Warned(f"A Stop hook still objects after {continued} more tries: {reasons[:500]}"))
                return
            line = f"A Stop hook asks for more: {reasons.splitlines()[0][:200]}"
            turn.record_context(Context(text=f"[From a hook] Do not stop yet: {reasons}", line=line))

    async def compact(self, turn: Turn, instructions: str) -> None:
        await self._engine.compact(turn, instructions)
