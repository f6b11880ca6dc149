"""A reply while it streams, and the checks that make it fit to run and to store."""

import itertools
import json
import secrets
from abc import ABC, abstractmethod
from dataclasses import field
from typing import Any, Literal

import pydantic_core

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.events import Listener, ReasoningDelta, TextDelta
from codewave.records import Reply, ToolCall, Usage

Json = dict[str, Any]
Finish = Literal["whole", "cut", "refused", "broken", "unknown"]

_SURROGATE = lazy_pattern("[\ud800-\udfff]")
_CUT_OFF = "The output limit cut this call off, so it did not run. Do the work in smaller calls."


def well_formed(text: str) -> str:
    """Joins surrogate pairs and replaces lone halves, which UTF-8 cannot hold."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(value: object) -> Any:
    """Raises ValueError for what a session log could not read back: NaN, or very deep nesting."""
    return pydantic_core.from_json(well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False)))


class StreamError(Exception):
    """The server put an error inside a stream that began well. The argument is its JSON."""


@dataclass
class CallDraft:
    id: str
    name: str
    pieces: list[str] = field(default_factory=list)

    def add(self, arguments: object) -> None:
        """Takes a piece of JSON text, or the whole object that some servers send instead."""
        if arguments:
            self.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def parse(self) -> Json:
        """Accepts what has a plain meaning: nothing, raw line breaks in strings, or JSON encoded twice."""
        value = json.loads("".join(self.pieces).strip() or "{}", strict=False)
        if isinstance(value, str):
            value = json.loads(value, strict=False)
        if not isinstance(value, dict | None):
            raise ValueError("it is not an object")
        return dict(_storable(value or {}))

    def finish(self, taken_ids: set[str], cut_off: bool) -> ToolCall:
        call_id, name = well_formed(self.id).strip(), well_formed(self.name).strip()
        while not call_id or call_id in taken_ids:
            # Nine letters and digits: the only form that every provider accepts.
            call_id = secrets.token_hex(5)[:9]
        taken_ids.add(call_id)
        try:
            arguments, fault = self.parse(), None
        except (ValueError, RecursionError) as error:
            arguments, fault = {}, f"The arguments are not a valid JSON object ({error}), so nothing ran."
        return ToolCall(id=call_id, name=name, arguments=arguments, fault=_CUT_OFF if cut_off else fault)


class _Text:
    """Streamed text, in which a character may be split between two pieces."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._half = ""

    def add(self, piece: str) -> str:
        """Returns what can be shown now."""
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1] <= "\udbff":
            piece, self._half = piece[:-1], piece[-1]
        self._pieces.append(well_formed(piece))
        return self._pieces[-1]

    def __str__(self) -> str:
        return "".join(self._pieces) + well_formed(self._half)


class Draft(ABC):
    """Each wire reads its events into one of these.

    `finish` stays None until the server says why it stopped, and `reason` has its own word for that.
    `ended` means that no more events will come.
    """

    def __init__(self) -> None:
        self.text = _Text()
        self.reasoning = _Text()
        self.calls: list[CallDraft] = []
        self.usage = Usage()
        self.finish: Finish | None = None
        self.reason = ""
        self.ended = False
        self._deltas: list[tuple[type[TextDelta | ReasoningDelta], str]] = []

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def provider_data(self) -> Json:
        """What this model needs back in later requests, beyond the text and the calls."""

    def add_text(self, piece: str | None) -> None:
        if piece and (shown := self.text.add(piece)):
            self._deltas.append((TextDelta, shown))

    def add_reasoning(self, piece: str | None) -> None:
        if piece and (shown := self.reasoning.add(piece)):
            self._deltas.append((ReasoningDelta, shown))

    def tell(self, listener: Listener) -> None:
        """Passes on what came since the last call, with neighbours of one kind joined."""
        deltas, self._deltas = self._deltas, []
        for kind, run in itertools.groupby(deltas, lambda delta: delta[0]):
            listener(kind("".join(text for _, text in run)))

    def to_reply(self, label: str, taken_ids: set[str]) -> Reply:
        cut = self.finish == "cut"
        return Reply(
            text=str(self.text),
            reasoning=str(self.reasoning),
            calls=tuple(call.finish(taken_ids, cut and call is self.calls[-1]) for call in self.calls),
            model=label,
            usage=self.usage,
            truncated=cut,
            provider_data=_storable(self.provider_data()),
        )


def openai_usage(usage: Json, input_name: str, output_name: str) -> Usage:
    """Chat Completions and Responses count alike, under different names."""
    details = usage.get(f"{input_name}_details") or {}
    read, written = usage.get(input_name) or 0, usage.get(output_name) or 0
    return Usage(
        input_tokens=read,
        # Gemini counts its thinking only in the total, and charges for it as output.
        output_tokens=max(written, (usage.get("total_tokens") or 0) - read) if read else written,
        cache_read_tokens=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )
