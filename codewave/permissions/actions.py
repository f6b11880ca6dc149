"""What a call wants to do, as far as permissions care."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from codewave.base.confinement import Confinement
from codewave.base.values import dataclass
from codewave.events import Frozen


class _OfTool(Frozen):
    tool: str


class ReadPath(_OfTool):
    path: Path


class EditPath(_OfTool):
    path: Path
    diff: str


class RunCommand(_OfTool):
    """`folder` is where the command starts. Text typed to a running task counts as a command.

    `effects` are sentences for the question, on what the call does beyond its command line.
    """

    command: str
    folder: Path
    effects: tuple[str, ...] = ()
    network: bool = False
    unsandboxed: bool = False
    machine: str = ""


class UseTool(_OfTool):
    """A call that changes nothing itself, so that only a deny rule with the bare name stops it."""


class UseOutsideTool(_OfTool):
    """A tool of an MCP server or an outside agent, whose effects are unknown.

    `acts_as` names one of our tools whose work it does, on a command, path or address that it does not give.
    """

    arguments: str
    acts_as: str = ""


class FetchUrl(_OfTool):
    url: str


class AcceptPlan(_OfTool):
    plan: str


Action = ReadPath | EditPath | RunCommand | UseTool | UseOutsideTool | FetchUrl | AcceptPlan


@dataclass
class HookRuling:
    """What hooks said of a call of `tool`. They may want a `question`, or spare one, but lift no deny."""

    tool: str
    question: str
    allows: bool


hook_ruling: ContextVar[HookRuling | None] = ContextVar("hook_ruling", default=None)
# The id of the call on whose behalf this asyncio task acts, so that a question can name it.
calling: ContextVar[str | None] = ContextVar("calling", default=None)
# Stops that call's clock while a question is open.
pausing: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("pausing", default=nullcontext)


class FilePermit(Protocol):
    """What tools ask before they act."""

    async def check(self, action: Action) -> None:
        """Returns once the action is allowed, asking if need be. Raises `Denied` otherwise."""

    def hides(self, path: Path) -> bool:
        """Whether a deny rule keeps this file out of search results. Safe to call from a thread."""

    def withholds(self, path: Path) -> bool:
        """Whether this file's content needs a question of its own. Safe to call from a thread."""


class Permit(FilePermit, Protocol):
    async def clear(self, action: RunCommand) -> Confinement | None:
        """As `check`, and says how the command must run. None is unconfined.

        `check` judges a command as one that runs unconfined. For text typed to a task, `unsandboxed`
        and `network` say how that task runs.
        """
