"""The engine that hands each turn to the one that the model's name asks for."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from codewave.agent.turn import Turn
from codewave.config import OutsideAgentSettings
from codewave.engines.acp.engine import OutsideEngine
from codewave.engines.native.model_loop import ModelLoop
from codewave.errors import UsageError
from codewave.llm.pool import ModelPool


def outside_agent(spec: str | None) -> str | None:
    """The NAME of `acp:NAME`."""
    provider, _, name = (spec or "").partition(":")
    return name.strip() if provider.strip().lower() == "acp" else None


def check_model(spec: str, models: ModelPool) -> str:
    """The usual spelling of a model or an outside agent. Raises UsageError if it cannot be used."""
    if (name := outside_agent(spec)) is None:
        return models.get(spec).choice.label
    _settings_of(name, models)
    return f"acp:{name}"


class EngineSwitch:
    def __init__(
        self,
        model: str | None,
        models: ModelPool,
        loop: ModelLoop,
        make_outside: Callable[[str, OutsideAgentSettings], OutsideEngine],
        writing: Callable[[], AbstractAsyncContextManager[None]],
    ) -> None:
        """An outside agent may write at any time, so its whole turn runs inside `writing`."""
        self._writing = writing
        self.model = model
        self._models, self._loop, self._make_outside = models, loop, make_outside
        self._outside: dict[str, OutsideEngine] = {}

    def set_model(self, spec: str) -> str:
        self.model = check_model(spec, self._models)
        return self.model

    async def run_turn(self, turn: Turn) -> None:
        if (name := outside_agent(self.model)) is None:
            return await self._loop.run_turn(turn)
        settings = self._models.settings
        for flag, limit in (("--max-cost", settings.max_cost), ("--max-turns", settings.max_turns)):
            if limit is not None:
                cause = f"The agent {name} makes its own model requests, so {flag} cannot be enforced."
                raise UsageError(cause, "Leave that limit out; in print mode, --max-time holds.")
        if name not in self._outside:
            self._outside[name] = self._make_outside(name, _settings_of(name, self._models))
        async with self._writing():
            return await self._outside[name].run_turn(turn)

    async def compact(self, turn: Turn, instructions: str) -> None:
        if outside_agent(self.model) is not None:
            raise UsageError("An outside agent keeps its own history.", "It compacts that by itself.")
        await self._loop.compact(turn, instructions)

    async def end_outside_agents(self) -> None:
        """Each keeps a history of its own, so after a rewind it has to start afresh."""
        await asyncio.gather(*(engine.close() for engine in self._outside.values()))


def _settings_of(name: str, models: ModelPool) -> OutsideAgentSettings:
    if name not in models.settings.agents:
        remedy = f'Set it in config.toml, as [agents.{name or "NAME"}] with command = ["PROGRAM", ...].'
        raise UsageError(f"There is no outside agent {name!r}.", remedy)
    return models.settings.agents[name]
