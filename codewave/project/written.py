"""Reads and checks the small files that people write, with errors that say what to correct."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    ValidationError,
)

from codewave.config import DEFINITIONS, Settings
from codewave.errors import UsageError

MAX_DEFINITION_BYTES = 1_000_000

# What a copy from a web page or a chat brings along, in a line that looks right.
_PASTED_MARKS = {
    "\xa0": "That line holds a no-break space; type a plain one.",
    "“": "That line holds curly quotes; type plain ones.",
    "```": "Remove the Markdown fence.",
}


def read_definition(path: Path) -> str:
    """The text of a small file that a person wrote: settings, a theme, a workflow or an agent type."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_DEFINITION_BYTES:
            raise UsageError(f"{path} is not a regular file of at most 1 MB.", "Replace or remove it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_definition(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        remedy = next((hint for mark, hint in _PASTED_MARKS.items() if mark in line), "Correct that line.")
        where = str(error).replace("end of document", f"line {len(text.splitlines())}, the last")
        raise UsageError(f"{path} is not valid TOML: {where}.", remedy) from None
    except RecursionError:
        raise UsageError(f"{path} nests its values too deeply.", "Flatten them.") from None


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: object, source: str | Path) -> Model:
    """Checks what a person wrote. The error names the source, the key and the nearest real key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        raise UsageError(f"{source}: unknown key {key}.", _remedy_for_unknown(model, fault["loc"]))
    if fault["type"] == "tuple_type":
        raise UsageError(f"{source}: {key} is wrong: it takes a list.", 'Write it like ["first", "second"].')
    problem = fault["msg"].removeprefix("Value error, ").rstrip(".")
    raise UsageError(f"{source}: {key or 'the content'} is wrong: {problem}.", "Correct it.")


def _remedy_for_unknown(model: type[BaseModel], location: tuple[int | str, ...]) -> str:
    name, table, top = str(location[-1]), location[:-1], _keys_at(model, ())
    here = _keys_at(model, table)
    # A line added at the end of a TOML file lands in its last table.
    if table and name in top and not difflib.get_close_matches(name, here, 1, 0.8):
        return f"Move {name} above the first [table] heading."
    if name == "args" and "command" in here:
        return 'Put the arguments in command, as ["program", "argument"].'
    homes = [key for key in top if key not in DEFINITIONS and name in _keys_at(model, (key,))]
    if model is Settings and homes and not table:
        return f"Move {name} under [{homes[0]}]."
    nearest = difflib.get_close_matches(name, here, 1, 0)
    return f"Did you mean {nearest[0]}?" if nearest else "Remove it."


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        if field := model.model_fields.get(str(part)):
            kinds = (field.annotation, *get_args(field.annotation))
            model = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), model)
    return [field.alias or name for name, field in model.model_fields.items()]
