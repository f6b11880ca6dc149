"""How a front end reaches a conversation, wherever that runs."""

from typing import Protocol, Self, TypeVar

from codewave.config import Folders, Settings
from codewave.events import Listener
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Snapshot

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
    """Opens one folder's conversations, within `async with`. Leaving that closes them."""

    folders: Folders
    warnings: list[str]

    @property
    def settings(self) -> Settings: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    async def connect(self, listener: Listener, resume: str | None = None) -> Client:
        """To a new conversation, or to the session `resume`. Events begin after it returns."""

    def unsaved(self) -> list[str]:
        """A sentence on each thing that the disk refuses, also after closing."""
