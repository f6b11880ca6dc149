"""One model request, in no provider's terms, and how its history is made fit for a strict provider.

The same history always gives the same result.
"""

import hashlib
import re
from collections.abc import Callable, Sequence

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.llm.draft import Json
from codewave.records import Image, Reply, ToolCall, ToolResult, UserMessage

Message = UserMessage | Reply | ToolResult

_PORTABLE_ID = lazy_pattern(r"[A-Za-z0-9_-]{1,40}")
_GO_ON = UserMessage(text="Continue.")
_IMAGE_LEFT_OUT = "[An image is left out here, because the model's server refused it.]"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Request:
    """Each call in `messages` is followed by its result. User messages may follow anything.

    Requests with the same `cache_key` begin alike.
    """

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    cache_key: str = ""


def tidy(messages: Sequence[Message], label: str) -> list[Message]:
    """Speakers alternate, the user is first, no text is blank, and `label` gets only its own reasoning."""
    tidied: list[Message] = []
    ids = _CallIds()
    for message in messages:
        last = tidied[-1] if tidied else None
        if isinstance(message, ToolResult):
            text = message.text if message.text.strip() else "(no output)"
            tidied.append(message.having(call_id=ids.answer(message.call_id), text=text))
        elif isinstance(message, UserMessage):
            if not message.text.strip():
                message = UserMessage(text="(no text)", images=message.images)
            if isinstance(last, UserMessage):
                tidied.pop()
                message = join(last, message)
            tidied.append(message)
        elif message.text.strip() or message.calls:
            if last is None or isinstance(last, Reply):
                tidied.append(_GO_ON)
            own = message.model == label
            calls = tuple(ids.ask(call, own) for call in message.calls)
            data = message.provider_data if own else {}
            tidied.append(message.having(calls=calls, provider_data=data))
    if not tidied or isinstance(tidied[-1], Reply):
        tidied.append(_GO_ON)
    return tidied


def join(first: UserMessage, second: UserMessage) -> UserMessage:
    return UserMessage(text=f"{first.text}\n\n{second.text}", images=first.images + second.images)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def in_order(
    reply: Reply,
    text: Callable[[str], Json],
    call: Callable[[ToolCall], Json],
    is_foreign: Callable[[Json], bool],
) -> list[Json]:
    """A reply's parts as a wire writes them, with signed reasoning in the very place that it had.

    The stored layout is a list of {"sealed": item}, {"text": text, ...fields} and {"call": index}.
    A part `is_foreign` if the same model wrote it over another wire.
    """
    layout = reply.provider_data.get("layout", [])
    same_text = "".join(part.get("text", "") for part in layout) == reply.text
    same_calls = sum("call" in part for part in layout) == len(reply.calls)
    if not (same_text and same_calls) or any(map(is_foreign, layout)):
        layout = [{"text": reply.text}, *({"call": index} for index in range(len(reply.calls)))]
    parts = []
    for part in layout:
        if "sealed" in part:
            parts.append(part["sealed"])
        elif "call" in part:
            parts.append(call(reply.calls[part["call"]]))
        elif part["text"].strip():
            parts.append(text(part["text"]) | {key: part[key] for key in part if key != "text"})
    return parts


class _CallIds:
    """Renames the calls that another provider named in its own way, and their results with them."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._unanswered: dict[str, list[str]] = {}

    def ask(self, call: ToolCall, own: bool) -> ToolCall:
        sent = call.id
        if sent in self._taken or not (own or _PORTABLE_ID.fullmatch(sent)):
            sent = hashlib.sha256(f"{len(self._taken)} {sent!a}".encode()).hexdigest()[:9]
        self._taken.add(sent)
        self._unanswered.setdefault(call.id, []).append(sent)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        return call.having(id=sent, name=name)

    def answer(self, call_id: str) -> str:
        return self._unanswered[call_id].pop(0)


class Refused:
    """The images and the reasoning that a server would not take. Sent again, they would fail every turn."""

    def __init__(self) -> None:
        self._images: set[int] = set()
        self._reasoning: set[int] = set()

    def add_images(self, messages: Sequence[Message]) -> bool:
        """Returns whether there were any."""
        found = {hash(image) for m in messages if not isinstance(m, Reply) for image in m.images}
        self._images |= found
        return bool(found)

    def add_reasoning(self, messages: Sequence[Message]) -> bool:
        found = {hash(repr(m.provider_data)) for m in messages if isinstance(m, Reply) and m.provider_data}
        self._reasoning |= found
        return bool(found)

    def leave_out(self, message: Message) -> Message:
        if isinstance(message, Reply):
            stale = self._reasoning and hash(repr(message.provider_data)) in self._reasoning
            return message.model_copy(update={"provider_data": {}}) if stale else message
        images = tuple(image for image in message.images if hash(image) not in self._images)
        if len(images) == len(message.images):
            return message
        return message.model_copy(update={"images": images, "text": f"{message.text}\n{_IMAGE_LEFT_OUT}"})
