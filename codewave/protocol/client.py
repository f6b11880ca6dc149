"""How a front end reaches a conversation, wherever that runs."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol, Self, TypeVar

from codewave.config import Folders, Settings
from codewave.events import Listener
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Snapshot
from codewave.records import LiveConversation, SessionSummary, UnmergedWorktree

T = TypeVar("T")


class Client(Protocol):
    """One of any number that a conversation may have."""

    @property
    def snapshot(self) -> Snapshot:
        """Each event is applied to it just before the listener hears that event."""

    async def request(self, request: Request[T]) -> T: ...

    def detach(self) -> None:
        """Its listener hears no more. The conversation goes on."""


class Opener(Protocol):
    """Reaches conversations, within `async with`. Leaving that counts as a lost screen for its clients.

    `registry` is a folder in which something changes whenever `live` would give another answer.
    """

    folders: Folders
    settings: Settings
    registry: Path

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    async def connect(
        self, listener: Listener, resume: str | None = None, *, worktree: str | None = None
    ) -> Client:
        """To a new conversation, or to the one whose name or start of id is `resume`, live or not.

        The first honours the `resume` and `continue` settings. Events begin after it returns.
        A new one gets a `worktree` of that name, or with "" of any name.
        """

    def visit(
        self, session_id: str, listener: Listener = ..., *, resumes: bool = False
    ) -> AbstractAsyncContextManager[Client]:
        """It is no screen, so its going stops nothing. An ended one raises, unless it `resumes`."""

    async def stop(self, session_id: str) -> bool:
        """Ends a live conversation and its tasks, even one that hangs. False if it had ended."""

    async def just_ended(self) -> list[LiveConversation]:
        """The last lines of the hosts that finished some work and exited within the last minute."""

    async def live(self) -> list[LiveConversation]:
        """In every project, those that wait for the person first."""

    async def earlier(self, words: str = "", *, everywhere: bool = False) -> list[SessionSummary]:
        """The stored sessions whose name or text holds all these words, newest first, live ones too."""

    async def worktrees(self) -> list[UnmergedWorktree]:
        """This project's that hold unmerged work. It also removes unchanged ones that nobody uses."""

    def reload_settings(self) -> None:
        """Blocks."""
