"""Markdown files that begin with YAML fields: agent types, slash commands and skills."""

import difflib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codewave.base.patterns import lazy_pattern
from codewave.errors import UsageError
from codewave.project.written import Model, read_definition, validate

MAX_FRONT_MATTER = 20_000

_OPENING = lazy_pattern(r"\s*---[ \t]*\n")
_CLOSING = lazy_pattern(r"^---[ \t]*$", re.MULTILINE)
# People write `description: Use when: ...` and `argument-hint: [a] [b]`, which are not YAML, but plain.
_PROSE = lazy_pattern(r"""^(description|argument-hint):[ \t]+([^\s"'|>].*)$(?!\n+[ \t]+\S)""", re.MULTILINE)


def read_front_matter(path: Path, keys: Sequence[str] = ()) -> tuple[dict[str, Any], str]:
    """The fields that have a value, and the body. A file without front matter is all body.

    Given `keys`, what is not YAML is read again with a description that runs on until the next of them.
    """
    text = read_definition(path)
    if not (opening := _OPENING.match(text)):
        return {}, text.strip()
    closing = _CLOSING.search(text, opening.end(), opening.end() + MAX_FRONT_MATTER)
    if not closing:
        raise UsageError(f"{path}: the front matter does not end within 20 kB.", "End it with a --- line.")
    source, first_line = text[opening.end() : closing.start()], opening[0].count("\n") + 1
    try:
        fields = _parse(source, path, first_line)
    except UsageError:
        if not keys:
            raise
        running_on = re.compile(rf"^description:(.*(?:\n(?!(?:{'|'.join(keys)})[ \t]*:).*)*)", re.MULTILINE)
        joined = running_on.sub(lambda found: f"description: {_quoted(found[1])}\n", source)
        fields = _parse(joined, path, first_line)
    return fields, text[closing.end() :].strip()


def known_fields(model: type[Model], fields: dict[str, Any], path: Path) -> Model:
    """Passes over the fields that other agents use, but not what looks like a misspelling of ours."""
    ours = [field.alias or name for name, field in model.model_fields.items()]
    kept = {key: value for key, value in fields.items() if difflib.get_close_matches(key, ours, 1, 0.8)}
    return validate(model, kept, path)


def _quoted(prose: str) -> str:
    return json.dumps(prose.strip(), ensure_ascii=False)


def _parse(source: str, path: Path, first_line: int) -> dict[str, Any]:
    import yaml

    source = source.replace("\xa0", " ")  # Copied from a web page, where it looks like a space.
    quoted = _PROSE.sub(lambda line: f"{line[1]}: {_quoted(line[2])}", source)
    try:
        # This loader keeps every value as text, and expands no merge key, which can take exponential time.
        fields = yaml.load(quoted, yaml.BaseLoader) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"{path}, line {first_line + (mark.line if mark else 0)}: the front matter is not valid YAML."
        raise UsageError(cause, "Indent with spaces, and put a value that holds a colon in quotes.") from None
    if not isinstance(fields, dict):
        raise UsageError(f"{path}, line {first_line}: the front matter has no fields.", "Write key: value.")
    return {key: value for key, value in fields.items() if value not in ("", "~", "null")}
