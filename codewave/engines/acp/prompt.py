"""Works out what an outside agent has not heard yet, and words it as a prompt."""

from collections.abc import Sequence

from acp import schema

from codewave.engines.native.transcript import in_view, to_messages
from codewave.llm.request import Message
from codewave.records import Record, Reply, UserMessage

MAX_EARLIER_CHARACTERS = 100_000

_MESSAGE_CHARACTERS = 20_000
_RESULT_CHARACTERS = 1000
_EARLIER = (
    "This part of the conversation took place without you, or before you were restarted. It is context."
)

Block = schema.TextContentBlock | schema.ImageContentBlock


class Heard:
    """How far into a history an agent's session reaches."""

    def __init__(self) -> None:
        self._count = 0
        self._last: Record | None = None

    def catch_up(self, history: Sequence[Record]) -> None:
        self._count, self._last = len(history), history[-1]

    def is_start_of(self, history: Sequence[Record]) -> bool:
        """False after a rewind, since an agent cannot be made to forget."""
        return not self._count or (len(history) >= self._count and history[self._count - 1] is self._last)

    def prompt(self, history: Sequence[Record], takes_images: bool) -> list[Block]:
        earlier = to_messages(history, [place for place in in_view(history) if place >= self._count])
        fresh: list[UserMessage] = []
        while earlier and isinstance(last := earlier[-1], UserMessage):
            fresh.insert(0, last)
            earlier.pop()
        texts = [_recap(earlier), *(message.text for message in fresh)]
        images = [image for message in fresh for image in message.images]
        if images and not takes_images:
            texts.append("[The user attached an image, which you cannot be sent.]")
            images = []
        text = "\n\n".join(filter(None, texts))
        return [
            # A model may have written it, and the space keeps it from running one of the agent's commands.
            schema.TextContentBlock(type="text", text=f" {text}" if text.startswith("/") else text),
            *(schema.ImageContentBlock(type="image", data=i.base64, mime_type=i.media_type) for i in images),
        ]


def _recap(messages: Sequence[Message]) -> str:
    if not messages:
        return ""
    text = "\n\n".join(map(_line, messages)).replace("</earlier-conversation", "&lt;/earlier-conversation")
    if len(text) > MAX_EARLIER_CHARACTERS:
        text = f"[The start is left out.]\n…{text[-MAX_EARLIER_CHARACTERS:]}"
    return f"<earlier-conversation>\n{_EARLIER}\n\n{text}\n</earlier-conversation>"


def _line(message: Message) -> str:
    if isinstance(message, UserMessage):
        return f"User: {shortened(message.text, _MESSAGE_CHARACTERS)}"
    if isinstance(message, Reply):
        calls = (f"[{call.name}] {shortened(call.subject, _RESULT_CHARACTERS)}" for call in message.calls)
        return "Assistant: " + "\n".join(filter(None, [shortened(message.text, _MESSAGE_CHARACTERS), *calls]))
    return f"Result ({message.status}): {shortened(message.text, _RESULT_CHARACTERS)}"


def shortened(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 2]}\n[… {len(text) - size:,} characters left out …]\n{text[-(size // 2) :]}"
