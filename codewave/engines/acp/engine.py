"""The engine that hands each turn to an outside agent."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.agent.turn import Turn
from codewave.base.concurrency import load_module
from codewave.config import OutsideAgentSettings, PermissionMode
from codewave.engines.acp.host import Host
from codewave.errors import ModelError
from codewave.events import Approver, Listener
from codewave.files.writer import FileWriter
from codewave.permissions.actions import Permit
from codewave.tasks.scope import TaskScope

if TYPE_CHECKING:
    from codewave.engines.acp.connection import AgentConnection

# The outside agents between this process and the person, so that none starts itself without end.
_CHAIN = "CODEWAVE_DRIVEN_AS"


class OutsideEngine:
    """Starts the agent with the first turn, and afresh whenever it is gone."""

    def __init__(
        self,
        name: str,
        settings: OutsideAgentSettings,
        project: Path,
        tasks: TaskScope,
        permit: Permit,
        approver: Approver | None,
        writer: FileWriter,
        environment: Callable[[], Mapping[str, str]],
        listener: Listener,
        cancel_timeout: float,
        mode: Callable[[], PermissionMode],
    ) -> None:
        self._host = Host(name, project, tasks, permit, approver, writer, listener, cancel_timeout, mode)
        self._settings, self._environment = settings, environment
        self._links: list[AgentConnection] = []

    async def run_turn(self, turn: Turn) -> None:
        await load_module("codewave.engines.acp.connection")
        from codewave.engines.acp.connection import AgentConnection

        if not self._links or not self._links[-1].can_take(turn):
            for link in self._links:
                link.end()
            self._links = [link for link in self._links if not link.is_gone]
            self._links.append(
                AgentConnection(self._host, self._settings.command, self._agents_environment())
            )
        await self._links[-1].run_turn(turn)

    async def close(self) -> None:
        for link in self._links:
            link.end()
        await asyncio.gather(*(link.gone() for link in self._links))

    def _agents_environment(self) -> dict[str, str]:
        inherited, name = dict(self._environment()), self._host.name
        chain = inherited.get(_CHAIN, "").splitlines()
        if name in chain:
            raise ModelError(f"The agent {name} would start itself.", "Give its command another --model.")
        if inherited.get("CODEWAVE_MODEL") == self._host.label:
            del inherited["CODEWAVE_MODEL"]
        return inherited | self._settings.env | {_CHAIN: "\n".join([*chain, name])}
