"""The kinds of subagent: the built-in ones, and people's Markdown files with front matter."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, field_validator

from codewave.config import Folders, Strict, read_definition, validate
from codewave.errors import UsageError

SUBAGENT_TOOLS = ("Bash", "Read", "Edit", "Write", "Glob", "Grep", "TaskOutput", "TaskStop", "TaskInput")
GENERAL_PURPOSE = "general-purpose"

_MAX_FRONT_MATTER = 20_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class AgentType:
    name: str
    description: str
    instructions: str = ""
    tools: tuple[str, ...] = SUBAGENT_TOOLS
    model: str | None = None
    read_only: bool = False


BUILT_IN = (
    AgentType(GENERAL_PURPOSE, "any task"),
    AgentType(
        "explore",
        "read-only search of the code",
        "You can only read. Name the files and lines that your answer rests on.",
        ("Read", "Glob", "Grep"),
        read_only=True,
    ),
)


class _FrontMatter(Strict):
    name: str | None = Field(None, pattern=r"^[\w.-]{1,64}$")
    description: str = Field(min_length=1, max_length=4000)
    tools: tuple[str, ...] | None = None
    model: str | None = None
    color: str | None = Field(None, description="Other agents' files have it; it is accepted and unused.")

    @field_validator("tools", mode="before")
    @classmethod
    def _split(cls, tools: object) -> object:
        return tools.replace(",", " ").split() if isinstance(tools, str) else tools


def load_agent_types(folders: Folders, *, trusted: bool) -> tuple[dict[str, AgentType], list[str]]:
    """The types by name, and what was wrong with the files. The project's win over the user's."""
    types, problems = {kind.name: kind for kind in BUILT_IN}, []
    for folder in dict.fromkeys((folders.settings, folders.project_settings)):
        for path in sorted((folder / "agents").glob("*.md")):
            try:
                kind = _load(path)
            except UsageError as error:
                problems.append(str(error))
                continue
            if unknown := [name for name in kind.tools if name not in SUBAGENT_TOOLS]:
                problems.append(
                    f"{path}: a subagent has no tool {unknown[0]}. It has {', '.join(SUBAGENT_TOOLS)}."
                )
            if ":" in (kind.model or "") and folder != folders.settings and not trusted:
                problems.append(
                    f"Ignored model in {path}, because this folder is not trusted. Start with --trust."
                )
                kind = replace(kind, model=None)
            types[kind.name] = kind
    return types, problems


def read_front_matter(path: Path) -> tuple[object, str]:
    """A Markdown file's YAML front matter and its body."""
    import yaml

    parts = _FRONT_MATTER.match(read_definition(path))
    if not parts or len(parts[1]) > _MAX_FRONT_MATTER:
        raise UsageError(
            f"{path} has no front matter of at most 20 kB.", "Begin it with fields between two --- lines."
        )
    try:
        return yaml.safe_load(parts[1]) or {}, parts[2].strip()
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = parts.string.count("\n", 0, parts.start(1)) + 1 + (mark.line if mark else 0)
        cause = f"{path}, line {line}: the front matter is not valid YAML."
        raise UsageError(cause, "Put a value that holds a colon in quotes.") from None


def _load(path: Path) -> AgentType:
    fields, body = read_front_matter(path)
    front = validate(_FrontMatter, fields, path)
    return AgentType(
        front.name or path.stem,
        " ".join(front.description.split()),
        body,
        SUBAGENT_TOOLS if front.tools is None else front.tools,
        None if front.model == "inherit" else front.model,
    )
