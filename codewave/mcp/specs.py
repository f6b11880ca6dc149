"""Makes a server's tool one that every provider accepts, since one refused tool fails every request."""

import hashlib
import json
import re
from collections.abc import Container
from typing import Any

from codewave.llm.request import ToolSpec

MAX_DESCRIPTION_CHARACTERS = 4000
MAX_SCHEMA_CHARACTERS = 100_000

_MAX_NAME = 64
_MAX_SERVER_NAME = 30
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_THE_TOP = (*_ALTERNATIVES, "not", "enum", "$schema")


def short_name(server: str) -> str:
    """Rules read a server's name up to the next double underscore, and mentions up to the colon."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", server)[:_MAX_SERVER_NAME].strip("_") or "server"


def tool_name(server: str, tool: str, taken: Container[str]) -> str:
    name = f"mcp__{short_name(server)}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool)}"
    if len(name) <= _MAX_NAME and name not in taken:
        return name
    digest = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:8]
    return f"{name[: _MAX_NAME - len(digest) - 1]}_{digest}"


def portable_spec(name: str, description: str, schema: dict[str, Any]) -> ToolSpec | None:
    """None if the schema is too large to send with every request."""
    if len(text := json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
        return None
    schema = json.loads(text, object_hook=_with_items)
    choices = [schema[key] for key in _ALTERNATIVES if isinstance(schema.get(key), list)]
    properties: dict[str, Any] = {}
    for part in (*(part for choice in choices for part in choice), schema):
        if isinstance(part, dict) and isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    kept = {key: value for key, value in schema.items() if key not in _REFUSED_AT_THE_TOP}
    portable = kept | {"type": "object", "properties": properties}
    return ToolSpec(name, description[:MAX_DESCRIPTION_CHARACTERS] or name, portable)


def _with_items(node: dict[str, Any]) -> dict[str, Any]:
    return {"items": {}, **node} if node.get("type") == "array" else node
