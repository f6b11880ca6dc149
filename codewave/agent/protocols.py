"""What an agent needs of the things that are handed to it."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from codewave.agent.turn import Turn
from codewave.base.values import dataclass
from codewave.llm.request import ToolSpec
from codewave.records import Image, Record, UserMessage


@dataclass(frozen=True)
class ToolOutput:
    text: str
    status: Literal["ok", "error", "background"] = "ok"
    diff: str | None = None
    images: tuple[Image, ...] = ()
    heard: tuple[tuple[str, str], ...] = ()


class Call(Protocol):
    """A running tool's view of its turn."""

    def progress(self, text: str) -> None:
        """Shows the call's latest lines."""

    def if_interrupted(self, describe: Callable[[], str]) -> None:
        """Sets what the result will say of the call's effects, should the turn be cancelled."""

    def releasable(self, release: Callable[[], bool]) -> AbstractContextManager[None]:
        """Offers Ctrl-B meanwhile. `release` ends the wait, or says that it was already over."""


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> ToolSpec: ...

    @property
    def side_by_side(self) -> bool:
        """Whether neighbouring calls of such tools in one reply may run at once."""

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        """Raises a `CodeWaveError` for a failure that the model should read."""


@dataclass(frozen=True)
class Wrapped:
    """A tool whose calls go through `around`."""

    tool: Tool
    around: Callable[[Tool, dict[str, Any], Call], Awaitable[ToolOutput]]

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def spec(self) -> ToolSpec:
        return self.tool.spec

    @property
    def side_by_side(self) -> bool:
        return self.tool.side_by_side

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        return await self.around(self.tool, arguments, call)


class Admission(Protocol):
    """What looks at each prompt before it enters the history."""

    @property
    def are_due(self) -> bool: ...

    async def admit(self, message: UserMessage, park: Callable[[Record], None]) -> UserMessage:
        """Raises a `CodeWaveError` to refuse it. What it gives to `park` outlasts the prompt."""


class Engine(Protocol):
    async def run_turn(self, turn: Turn) -> None:
        """Answers what `turn.history` ends with. Raises a `CodeWaveError` to fail the turn.

        A cancel reaches it as the cancellation of its asyncio task, after the turn is settled.
        """

    async def compact(self, turn: Turn, instructions: str) -> None:
        """Records a summary that stands for the history from then on."""
