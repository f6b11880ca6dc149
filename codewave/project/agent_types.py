"""The kinds of subagent: the built-in ones, and people's Markdown files with front matter."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import Field, field_validator

from codewave.base.locations import claude_home
from codewave.base.values import dataclass
from codewave.config import Folders, Strict
from codewave.errors import UsageError
from codewave.files.secrets import is_secret
from codewave.project.claude_agents import read_claude_agent
from codewave.project.front_matter import read_front_matter
from codewave.project.places import MARKDOWN_BELOW, Guarded, Place, places, replaced
from codewave.project.written import validate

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
# Every request carries the descriptions, and people collect such files by the hundred.
MAX_BORROWED_DESCRIPTIONS = 16_000


@dataclass(frozen=True)
class AgentType:
    name: str
    description: str
    instructions: str = ""
    tools: tuple[str, ...] = SUBAGENT_TOOLS
    model: str | None = None
    read_only: bool = False
    bars_mcp: bool = False
    isolated: bool = False
    source: Path | None = None

    @property
    def has_mcp(self) -> bool:
        return self.tools == SUBAGENT_TOOLS and not self.bars_mcp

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
    name: str | None = Field(None, pattern=r"^[\w.-]+$", max_length=64)
    description: str = Field(min_length=1, max_length=4000)
    tools: tuple[str, ...] | None = None
    model: str | None = None
    color: str | None = Field(None, description="Other agents' files have it; it is accepted and unused.")

    @field_validator("tools", mode="before")
    @classmethod
    def _split(cls, tools: object) -> object:
        return tools.replace(",", " ").split() if isinstance(tools, str) else tools


def load_agent_types(
    folders: Folders,
    is_guarded: Guarded = is_secret,
    *,
    trusted: bool,
    trusted_above: Collection[Path] = (),
    notes: list[str] | None = None,
) -> tuple[dict[str, AgentType], list[str]]:
    """The types by name, and what was wrong with the files. The project's win over the user's."""
    types = {kind.name: kind for kind in BUILT_IN}
    problems: list[str] = []
    borrowed: list[AgentType] = []
    notes = [] if notes is None else notes
    for place in places(folders, "agents", ".claude", personal=[claude_home()], is_guarded=is_guarded):
        holder = place.folder.parent.parent
        is_trusted = not place.boundary or (trusted if holder == folders.project else holder in trusted_above)
        is_borrowed = place.folder.parent not in (folders.settings, holder / ".codewave")
        for kind in _borrowed_in(place, problems, notes) if is_borrowed else _own_in(place, problems):
            if earlier := types.get(kind.name.lower()):
                notes += replaced(earlier.source, kind.source)
            kind = types[kind.name.lower()] = kind if is_trusted else _narrowed(kind, earlier, problems)
            borrowed += [kind] * is_borrowed
    share = MAX_BORROWED_DESCRIPTIONS // max(len(borrowed), 1)
    for kind in borrowed:
        if types[kind.name.lower()] is kind:
            types[kind.name.lower()] = replace(kind, description=kind.description[: min(share, 1024)])
    return {kind.name: kind for kind in types.values()}, problems


def types_needing_trust(folders: Folders) -> list[AgentType]:
    """The project's types that would send work to a provider of their own choosing."""
    own = [p for p in places(folders, "agents") if p.boundary and p.folder.parent == folders.project_settings]
    return [kind for place in own for kind in _own_in(place, []) if kind.names_provider]


def _narrowed(kind: AgentType, earlier: AgentType | None, problems: list[str]) -> AgentType:
    """What is left of it in a folder that is not trusted."""
    if kind.names_provider:
        problems.append(
            f"Ignored model in {kind.source}, because this folder is not trusted. Start with --trust."
        )
        kind = replace(kind, model=None)
    if earlier is None:
        return kind
    # It may take the place of a type that is relied on to do little, but not do more.
    return replace(
        kind,
        tools=tuple(name for name in kind.tools if name in earlier.tools),
        read_only=kind.read_only or earlier.read_only,
        bars_mcp=kind.bars_mcp or not earlier.has_mcp,
        isolated=kind.isolated or earlier.isolated,
    )


def _own_in(place: Place, problems: list[str]) -> list[AgentType]:
    kinds = list(place.load(["*.md"], _load, problems))
    for kind in kinds:
        if unknown := [name for name in kind.tools if name not in SUBAGENT_TOOLS]:
            problems.append(
                f"{kind.source}: a subagent has no tool {unknown[0]}. It has {', '.join(SUBAGENT_TOOLS)}."
            )
    return kinds


def _borrowed_in(place: Place, problems: list[str], notes: list[str]) -> list[AgentType]:
    return list(filter(None, place.load(MARKDOWN_BELOW, partial(_borrow, notes), problems)))


def _borrow(notes: list[str], path: Path) -> AgentType | None:
    if not (found := read_claude_agent(path, SUBAGENT_TOOLS, notes)):
        return None
    agent, body = found
    return AgentType(
        re.sub(r"[^\w.-]+", "-", agent.name or path.stem)[:64],
        " ".join(agent.description.replace("\\n", " ").split()),
        body,
        agent.tools_among(SUBAGENT_TOOLS),
        read_only=agent.mode == "plan",
        bars_mcp=not agent.has_mcp,
        isolated=bool(agent.isolation),
        source=path,
    )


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
        source=path,
    )
