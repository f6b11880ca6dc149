"""One model request, in no provider's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codewave.records import Reply, ToolResult, UserMessage

Message = UserMessage | Reply | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """Each call in `messages` is followed by its result. User messages may follow anything."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
