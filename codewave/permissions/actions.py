"""What a call wants to do, as far as permissions care."""

from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class ReadPath:
    tool: str
    path: Path


@dataclass(frozen=True)
class EditPath:
    tool: str
    path: Path
    diff: str


@dataclass(frozen=True)
class RunCommand:
    """`folder` is where the command starts. Text typed to a running task counts as a command.

    `effects` are sentences for the question, on what the call does beyond its command line.
    """

    tool: str
    command: str
    folder: Path
    effects: tuple[str, ...] = ()


@dataclass(frozen=True)
class UseTool:
    """A call that changes nothing itself, so that only a deny rule with the bare name stops it."""

    tool: str


@dataclass(frozen=True)
class UseOutsideTool:
    """A tool of an MCP server or an outside agent, whose effects are unknown."""

    tool: str
    arguments: str


@dataclass(frozen=True)
class FetchUrl:
    tool: str
    url: str


@dataclass(frozen=True)
class AcceptPlan:
    tool: str
    plan: str


Action = ReadPath | EditPath | RunCommand | UseTool | UseOutsideTool | FetchUrl | AcceptPlan

# The id of the call on whose behalf this asyncio task acts, so that a question can name it.
calling: ContextVar[str | None] = ContextVar("calling", default=None)


class Permit(Protocol):
    """What tools ask before they act."""

    async def check(self, action: Action) -> None:
        """Returns once the action is allowed, asking if need be. Raises `Denied` otherwise."""

    def hides(self, path: Path) -> bool:
        """Whether a deny rule keeps this file out of search results. Safe to call from a thread."""

    def withholds(self, path: Path) -> bool:
        """Whether this file's content needs a question of its own. Safe to call from a thread."""
