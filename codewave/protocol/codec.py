"""Requests, answers, events and snapshots as JSON."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any, get_args

from pydantic import TypeAdapter

from codewave.events import Event
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Snapshot

Message = Event | Request[Any] | Snapshot

_KINDS = {kind.__name__: kind for kind in (*Event.__subclasses__(), *Request.__subclasses__(), Snapshot)}
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def encode(message: Message) -> str:
    """One line, with the name of its class as `type`."""
    return _dumps({"type": type(message).__name__, **_adapter(type(message)).dump_python(message)})


def decode(line: str) -> Any:
    """Raises a ValueError for what is no message."""
    match json.loads(line):
        case {"type": str(tag), **fields} if tag in _KINDS:
            return _adapter(_KINDS[tag]).validate_python(fields)
    raise ValueError("the message has no known type")


def encode_answer(request: Request[Any], answer: object) -> str:
    return _dumps(_answer_adapter(request).dump_python(answer))


def decode_answer(request: Request[Any], line: str) -> Any:
    return _answer_adapter(request).validate_python(json.loads(line))


def _answer_adapter(request: Any) -> TypeAdapter[Any]:
    return _adapter(get_args(request.__orig_bases__[0])[0])


def _dumps(value: object) -> str:
    # Not pydantic's own JSON, which refuses half a character, as a file's name may hold.
    return json.dumps(value, default=os.fspath, separators=(",", ":"))
