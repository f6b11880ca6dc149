"""The base of tools whose parameters are a pydantic model."""

import contextlib
import dataclasses
import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from types import UnionType
from typing import Any, ClassVar, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import SkipJsonSchema

from codewave.agent.protocols import Call, ToolOutput
from codewave.errors import ToolError
from codewave.llm.request import ToolSpec

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Parameters(BaseModel):
    """Lenient, because a call whose meaning is plain should run: "5" is 5. Extras are kept, to be named."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True, extra="allow")


P = TypeVar("P", bound=Parameters)


class TypedTool(ABC, Generic[P]):
    name: ClassVar[str]
    description: str
    parameters: type[P]
    side_by_side = False
    # Parameters of which the model is not told, at any depth.
    unlisted: tuple[str, ...] = ()

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _schema_of(self.parameters, self.unlisted))

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        given = {name: value for name, value in arguments.items() if value is not None}
        known = _schema_of(self.parameters).get("properties", {})
        for name, field in known.items():
            if given.get(name) == "" and field.get("type") != "string":
                del given[name]
            elif field.get("type") == "array" and isinstance(given.get(name), str):
                with contextlib.suppress(ValueError, RecursionError):  # Models send a list as JSON text.
                    given[name] = json.loads(given[name])
        try:
            parsed = self.parameters.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise ToolError(
                f"Bad arguments for {self.name}. {faults}.", "Correct them and call again."
            ) from None
        note = note_on_unknown(self.name, parsed, known)
        output = await self.perform(parsed, call)
        return dataclasses.replace(output, text=f"{output.text}\n{note}") if note else output

    @abstractmethod
    async def perform(self, arguments: P, call: Call) -> ToolOutput: ...


@functools.cache
def _schema_of(kind: Any, unlisted: tuple[str, ...] = ()) -> dict[str, Any]:
    """Only what teaches the model: every request pays for it, and some servers refuse the rest.

    Pydantic's own schema would build every tool's validator ahead of the first request.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _schema_of(arguments[0], unlisted)
    if origin is Literal:
        return {"type": _JSON_TYPES[type(arguments[0])], "enum": list(arguments)}
    if origin in (list, tuple):
        return {"type": "array", "items": _schema_of(arguments[0], unlisted)}
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    fields = {
        field.alias or name: field
        for name, field in kind.model_fields.items()
        if name not in unlisted and SkipJsonSchema not in map(type, field.metadata)
    }
    properties = {
        name: _schema_of(field.annotation, unlisted)
        | ({"description": field.description} if field.description else {})
        for name, field in fields.items()
    }
    required = [name for name, field in fields.items() if field.is_required()]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


# These change nothing, so a call that is not quite what was meant does no harm.
_HARMLESS_TOOLS = {
    "Read",
    "Glob",
    "Grep",
    "WebFetch",
    "Skill",
    "TodoWrite",
    "TaskOutput",
    "ExitPlanMode",
    "FindSymbol",
    "TaskList",
    "AskUserQuestion",
}
# Habits from other agents, without which a call does the same work. `cwd` and `append` are not.
_HARMLESS_ARGUMENTS = {"description", "explanation", "justification", "model", "dangerouslyDisableSandbox"}


def note_on_unknown(tool: str, arguments: BaseModel, known: Iterable[str]) -> str:
    """Empty where all are known. Raises where the call could do harm without one of them."""
    unknown = list(dict.fromkeys(_unknown(arguments)))
    if not unknown:
        return ""
    names = ", ".join(repr(name[:40]) for name in unknown[:10])
    if tool not in _HARMLESS_TOOLS and not _HARMLESS_ARGUMENTS.issuperset(unknown):
        raise ToolError(
            f"{tool} does not take {names}, so nothing was done.", f"It takes {', '.join(known)}."
        )
    return f"[{tool} does not take {names}, and ran without.]"


def _unknown(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _unknown(item)
