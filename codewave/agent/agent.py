"""The face of an agent: what anyone who is given it may do."""

import asyncio
from collections.abc import Callable

from codewave.agent.session import Session
from codewave.agent.worker import Worker
from codewave.base.values import dataclass
from codewave.config import PermissionMode
from codewave.errors import UsageError
from codewave.events import AgentStatus, Outcome
from codewave.records import Context, UserMessage


@dataclass(frozen=True)
class AgentIdentity:
    """A main agent has its session's id and the name "main"; a subagent, its task's id and its type."""

    id: str
    name: str


@dataclass(frozen=True)
class AgentOptions:
    model: str | None
    permission_mode: PermissionMode


class Agent:
    def __init__(self, worker: Worker, identity: AgentIdentity, options: Callable[[], AgentOptions]) -> None:
        self._worker, self._identity, self._options = worker, identity, options

    @property
    def status(self) -> AgentStatus:
        return self._worker.status

    @property
    def options(self) -> AgentOptions:
        return self._options()

    @property
    def session(self) -> Session:
        return self._worker.session

    @property
    def identity(self) -> AgentIdentity:
        return self._identity

    def send(self, text: str) -> "asyncio.Future[Outcome]":
        """Queues a prompt. Cancelling the future withdraws the prompt, unless its turn has begun."""
        return self._worker.submit(UserMessage(text=_checked(text)), steer=False)

    def steer(self, text: str) -> "asyncio.Future[Outcome]":
        """Joins the running turn before its next model request; failing that, starts the next turn."""
        return self._worker.submit(UserMessage(text=_checked(text)), steer=True)

    def inject(self, text: str) -> None:
        """Adds context for the next turn, and starts none."""
        self._worker.refuse_if_closed()
        self._worker.park(Context(text=_checked(text)))

    def cancel(self, reason: str = "cancelled") -> None:
        """Drops queued prompts and steering, and ends the running step. Background tasks go on."""
        self._worker.cancel(str(reason))

    async def when_idle(self) -> None:
        await self._worker.changes.until(lambda: self.status in ("idle", "disposed"))


def _checked(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("The message is empty, or is not text.", "Give a string with something in it.")
    return text
