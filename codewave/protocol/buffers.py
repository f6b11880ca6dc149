"""How a host reaches the unsaved text in an editor that is one of its clients."""

from pathlib import Path

from codewave.events import Event
from codewave.protocol.requests import Request


class OfferBuffers(Request[None]):
    """To a host. Until this client goes or another offers, it hears each `BufferWanted`."""


class BufferWanted(Event):
    """Asks for the editor's text of a file or, with `text`, to replace that."""

    id: str
    path: Path
    text: str | None = None


class AnswerBuffer(Request[None]):
    """`text` is None after a write, and for a file that the editor cannot give."""

    id: str
    text: str | None = None
