"""Requests, answers, events and snapshots as JSON."""

import functools
import json
import os
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, get_args

from pydantic import TypeAdapter

from codewave.errors import (
    CodeWaveError,
    FileError,
    GitNeedsTrust,
    KeyMissing,
    LanguagesNeedTrust,
    SessionError,
    TaskError,
    UsageError,
)
from codewave.events import Event
from codewave.protocol import buffers, languages, review  # noqa: F401 - their requests need tags
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Activity, Snapshot

Message = Event | Request[Any] | Snapshot | Activity

# Raised with each change that a host or a screen of the earlier one would misread.
PROTOCOL = "codewave/7"
MAX_LINE_BYTES = 1 << 30

_REFUSALS = (GitNeedsTrust, LanguagesNeedTrust, KeyMissing, UsageError, SessionError, FileError, TaskError)
_KINDS = {k.__name__: k for k in (*Event.__subclasses__(), *Request.__subclasses__(), Snapshot, Activity)}
# Left to first use, these would delay a cancel or a notice; the others would cost memory.
_URGENT = ("Cancel", "Background", "StatusChanged", "Recorded", "TurnEnded", "Noticed", "TaskChanged")
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class Greeting(TypedDict):
    """A client's first line. `recent` is about how many records it wants, if not all."""

    screen: bool
    recent: int | None


def prepare(names: Iterable[str] = _URGENT) -> None:
    """Blocks."""
    for name in names:
        _adapter(_KINDS[name])


def encode(message: Message, **more: object) -> str:
    """One line, with the name of its class as `type`."""
    return _dumps({"type": type(message).__name__, **more, **_adapter(type(message)).dump_python(message)})


def load(fields: object) -> Any:
    """The message in parsed JSON. Raises a ValueError if there is none."""
    match fields:
        case {"type": str(tag)} if tag in _KINDS:
            return _adapter(_KINDS[tag]).validate_python(fields)
    raise ValueError("the message has no known type")


def encode_answer(number: int, request: Request[Any], answer: object) -> str:
    return _dumps({"number": number, "answer": _answer_adapter(request).dump_python(answer)})


def encode_refusal(number: int, error: CodeWaveError) -> str:
    kind = next((kind for kind in _REFUSALS if isinstance(error, kind)), CodeWaveError)
    return _dumps({"number": number, "refusal": [kind.__name__, error.cause, error.remedy]})


def raise_if_refusal(fields: dict[str, Any]) -> None:
    match fields:
        case {"refusal": [name, cause, remedy]}:
            raise next((kind for kind in _REFUSALS if kind.__name__ == name), CodeWaveError)(cause, remedy)


def load_answer(request: Request[Any], fields: dict[str, Any]) -> Any:
    raise_if_refusal(fields)
    return _answer_adapter(request).validate_python(fields["answer"])


def _answer_adapter(request: Any) -> TypeAdapter[Any]:
    return _adapter(get_args(request.__orig_bases__[0])[0])


def _dumps(value: object) -> str:
    # Not pydantic's own JSON, which refuses half a character, as a file's name may hold.
    return json.dumps(value, default=os.fspath, separators=(",", ":"))
