"""The engine that hands each turn to an outside agent."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.agent.turn import Turn
from codewave.base.concurrency import load_module
from codewave.base.values import dataclass
from codewave.config import OutsideAgentSettings, PermissionMode
from codewave.errors import ModelError
from codewave.events import Approver, Listener, Warned
from codewave.files.writer import FileWriter
from codewave.permissions.actions import Permit
from codewave.permissions.rules import Rule
from codewave.project.known_agents import known_agent
from codewave.protocol.requests import listing
from codewave.tasks.scope import TaskScope

if TYPE_CHECKING:
    from codewave.engines.acp.connection import AgentConnection

# The outside agents between this process and the person, so that none starts itself without end.
_CHAIN = "CODEWAVE_DRIVEN_AS"


@dataclass(frozen=True)
class Loan:
    """What a conversation lends to an outside agent."""

    name: str
    project: Path
    tasks: TaskScope
    permit: Permit
    approver: Approver | None
    writer: FileWriter
    listener: Listener
    cancel_timeout: float
    mode: Callable[[], PermissionMode]
    denies: Callable[[], Sequence[Rule]]

    @property
    def label(self) -> str:
        return f"acp:{self.name}"


class OutsideEngine:
    """Starts the agent with the first turn, and afresh whenever it is gone."""

    def __init__(
        self, loan: Loan, settings: OutsideAgentSettings, environment: Callable[[], Mapping[str, str]]
    ) -> None:
        self._loan, self._settings, self._environment = loan, settings, environment
        self._connections: list[AgentConnection] = []
        self._warned_of: set[str] = set()

    async def run_turn(self, turn: Turn) -> None:
        await load_module("codewave.engines.acp.connection")
        from codewave.engines.acp.connection import AgentConnection

        self._warn_of_read_rules(turn)
        if not self._connections or not self._connections[-1].can_take(turn):
            for connection in self._connections:
                connection.end()
            self._connections = [connection for connection in self._connections if not connection.is_gone]
            self._connections.append(
                AgentConnection(self._loan, self._settings.command, self._agents_environment())
            )
        await self._connections[-1].run_turn(turn)

    async def close(self) -> None:
        for connection in self._connections:
            connection.end()
        await asyncio.gather(*(connection.gone() for connection in self._connections))

    def _warn_of_read_rules(self, turn: Turn) -> None:
        rules = {rule.text for rule in self._loan.denies() if rule.tool == "Read"}
        if (new := rules - self._warned_of) and not self._asks_before_reading():
            self._warned_of |= new
            cause = f"The agent {self._loan.name} may read files without asking"
            remedy = "Deny those files in its own settings too."
            turn.emit(Warned(f"{cause}, so your deny of {listing(sorted(new))} may not hold. {remedy}"))

    def _asks_before_reading(self) -> bool:
        """Only one that our variables make ask is known to."""
        usual = known.environment if (known := known_agent(self._settings.command)) else {}
        return bool(usual) and usual.items() <= self._agents_environment().items()

    def _agents_environment(self) -> dict[str, str]:
        inherited, name = dict(self._environment()), self._loan.name
        chain = inherited.get(_CHAIN, "").splitlines()
        if name in chain:
            raise ModelError(f"The agent {name} would start itself.", "Give its command another --model.")
        if inherited.get("CODEWAVE_MODEL") == self._loan.label:
            del inherited["CODEWAVE_MODEL"]
        usual = known.environment if (known := known_agent(self._settings.command)) else {}
        return {**usual, **inherited} | self._settings.env | {_CHAIN: "\n".join([*chain, name])}
