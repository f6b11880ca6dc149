"""Mends the schemas that providers are known to refuse, since one refused tool fails every request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from codewave.base.patterns import lazy_pattern
from codewave.llm.choice import ModelChoice
from codewave.llm.draft import Json
from codewave.llm.request import Message, ToolSpec
from codewave.records import Reply

# Claude takes no other names for arguments, through whichever server it is asked.
_CLAUDES_KEY = lazy_pattern(r"[A-Za-z0-9_.-]{1,64}")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
_MAY_BE_NULL = ("const", "default")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_TUPLE_PLACE = lazy_pattern(r"(?<!/properties)/items(?=/\d+(/|$))")


class FittedTools:
    """Tools as one model is sent them. An argument that it gets under another name is changed back."""

    def __init__(self, tools: Sequence[ToolSpec], choice: ModelChoice) -> None:
        self._tools = tools
        is_claude = choice.wire == "messages" or "claude" in choice.name.lower()
        self._sent_keys = {tool.name: keys for tool in tools if is_claude and (keys := _other_keys(tool))}

    def specs(self) -> list[ToolSpec]:
        return [replace(tool, schema=self._schema(tool)) for tool in self._tools]

    def with_sent_keys(self, message: Message) -> Message:
        return _renamed(message, self._sent_keys) if isinstance(message, Reply) else message

    def with_own_keys(self, reply: Reply) -> Reply:
        back = {name: {sent: own for own, sent in keys.items()} for name, keys in self._sent_keys.items()}
        return _renamed(reply, back)

    def _schema(self, tool: ToolSpec) -> Json:
        schema: Json = _mended(tool.schema)
        if keys := self._sent_keys.get(tool.name):
            schema["properties"] = _with_keys(schema["properties"], keys)
            schema["required"] = [keys.get(key, key) for key in schema.get("required", ())]
        return schema


def _other_keys(tool: ToolSpec) -> dict[str, str]:
    own, others = tool.schema.get("properties") or {}, dict[str, str]()
    for key in own:
        if not _CLAUDES_KEY.fullmatch(key):
            other = stem = re.sub(r"[^A-Za-z0-9_.-]", "_", key)[:56] or "_"
            number = len(others)
            while other in own or other in others.values():
                other = f"{stem}{(number := number + 1)}"
            others[key] = other
    return others


def _renamed(reply: Reply, keys: Mapping[str, Mapping[str, str]]) -> Reply:
    if not keys:
        return reply
    calls = (
        call.having(arguments=_with_keys(call.arguments, keys.get(call.name, {}))) for call in reply.calls
    )
    return reply.having(calls=tuple(calls))


def _with_keys(values: Json, keys: Mapping[str, str]) -> Json:
    return {keys.get(key, key): value for key, value in values.items()}


def _mended(schema: Any) -> Any:
    """A copy in JSON Schema 2020-12, from the forms of earlier drafts and the usual slips of generators."""
    if not isinstance(schema, dict):
        return schema
    node = {word: value for word, value in schema.items() if value is not None or word in _MAY_BE_NULL}
    _mend_array(node)
    _mend_required(node)
    for exclusive, bound in _BOUNDS.items():
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("$ref"), str):
        node["$ref"] = _TUPLE_PLACE.sub("/prefixItems", node["$ref"])
    for word, value in node.items():
        if word in _NAMED_SCHEMAS and isinstance(value, dict):
            node[word] = {name: _mended(part) for name, part in value.items()}
        elif word in _LISTED_SCHEMAS:
            node[word] = [_mended(part) for part in (value if isinstance(value, list) else [value])]
        elif word in _ONE_SCHEMA:
            node[word] = _mended(value)
    return node


def _mend_array(node: Json) -> None:
    if isinstance(node.get("items"), list):
        places, rest = node.pop("items"), node.pop("additionalItems", None)
        if places:
            node["prefixItems"] = places
        if isinstance(rest, dict):
            node["items"] = rest
        elif rest is False:
            node.setdefault("maxItems", len(places))
    # OpenAI and Gemini want `items` on every array.
    if (kind := node.get("type")) == "array" or (isinstance(kind, list) and "array" in kind):
        node.setdefault("items", {})


def _mend_required(node: Json) -> None:
    """Draft 3 has `required: true` on the property itself."""
    listed = node.pop("required", None)
    names = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    if isinstance(properties := node.get("properties"), dict):
        names += [
            key for key, it in properties.items() if isinstance(it, dict) and it.get("required") is True
        ]
    if names:
        node["required"] = list(dict.fromkeys(names))
