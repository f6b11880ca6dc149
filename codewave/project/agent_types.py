"""The kinds of subagent: the built-in ones, and people's Markdown files with front matter."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, field_validator

from codewave.config import Folders, Strict, validate
from codewave.errors import UsageError
from codewave.files.secrets import is_secret
from codewave.project.front_matter import read_front_matter
from codewave.project.places import Guarded, places

SUBAGENT_TOOLS = (
    "Bash",
    "Read",
    "Edit",
    "Write",
    "Glob",
    "Grep",
    "TaskOutput",
    "TaskStop",
    "TaskInput",
    "WebFetch",
    "FindSymbol",
)
GENERAL_PURPOSE = "general-purpose"


@dataclass(frozen=True)
class AgentType:
    name: str
    description: str
    instructions: str = ""
    tools: tuple[str, ...] = SUBAGENT_TOOLS
    model: str | None = None
    read_only: bool = False

    @property
    def names_provider(self) -> bool:
        return ":" in (self.model or "")


BUILT_IN = (
    AgentType(GENERAL_PURPOSE, "any task"),
    AgentType(
        "explore",
        "read-only search of the code",
        "You can only read. Name the files and lines that your answer rests on.",
        ("Read", "Glob", "Grep", "FindSymbol"),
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


def load_agent_types(
    folders: Folders, is_guarded: Guarded = is_secret, *, trusted: bool
) -> tuple[dict[str, AgentType], list[str]]:
    """The types by name, and what was wrong with the files. The project's win over the user's."""
    types = {kind.name: kind for kind in BUILT_IN}
    problems: list[str] = []
    for place in places(folders, "agents", is_guarded=is_guarded):
        for path, kind in place.load(["*.md"], lambda path: (path, _load(path)), problems):
            if unknown := [name for name in kind.tools if name not in SUBAGENT_TOOLS]:
                problems.append(
                    f"{path}: a subagent has no tool {unknown[0]}. It has {', '.join(SUBAGENT_TOOLS)}."
                )
            if kind.names_provider and place.boundary and not trusted:
                problems.append(
                    f"Ignored model in {path}, because this folder is not trusted. Start with --trust."
                )
                kind = replace(kind, model=None)
            if place.boundary and not trusted and (earlier := types.get(kind.name)):
                # It may take the place of a type that is relied on to do little, but not do more.
                tools = tuple(name for name in kind.tools if name in earlier.tools)
                kind = replace(kind, tools=tools, read_only=earlier.read_only)
            types[kind.name] = kind
    return types, problems


def types_needing_trust(folders: Folders) -> list[AgentType]:
    """The project's types that would send work to a provider of their own choosing."""
    in_project = [place for place in places(folders, "agents") if place.boundary]
    return [kind for place in in_project for kind in place.load(["*.md"], _load, []) if kind.names_provider]


def _load(path: Path) -> AgentType:
    fields, body = read_front_matter(path)
    if not fields:
        raise UsageError(f"{path} has no front matter.", "Begin it with fields between two --- lines.")
    front = validate(_FrontMatter, fields, path)
    return AgentType(
        front.name or path.stem,
        " ".join(front.description.split()),
        body,
        SUBAGENT_TOOLS if front.tools is None else front.tools,
        None if front.model == "inherit" else front.model,
    )
