"""Reads the agent files that people wrote for Claude Code. A field that we lack never widens one."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from codewave.base.patterns import lazy_pattern
from codewave.config import Strict
from codewave.errors import UsageError
from codewave.project.front_matter import known_fields, read_front_matter

_OUR_NAMES = {
    "MultiEdit": "Edit",
    "LS": "Glob",
    "LSP": "FindSymbol",
    "BashOutput": "TaskOutput",
    "KillBash": "TaskStop",
    "KillShell": "TaskStop",
}
_TOOL = lazy_pattern(r"[^\s,(]+(?:\s*\([^)]*\)?)?")
_UNUSED = ("skills", "mcpServers", "memory", "maxTurns", "background", "effort", "initialPrompt")


class ClaudeAgent(Strict):
    name: str = ""
    description: str = Field(min_length=1)
    tools: tuple[str, ...] | None = None
    allowed: tuple[str, ...] | None = Field(None, alias="allowed-tools")
    disallowed: tuple[str, ...] = Field((), alias="disallowedTools")
    model: str = "inherit"
    mode: str = Field("default", alias="permissionMode")
    isolation: str = ""
    hooks: Any = None

    @field_validator("tools", "allowed", "disallowed", mode="before")
    @classmethod
    def _split(cls, tools: object) -> object:
        names = _TOOL.findall(tools) if isinstance(tools, str) else tools
        return [_OUR_NAMES.get(str(name), name) for name in names] if isinstance(names, list) else names

    @property
    def listed(self) -> tuple[str, ...] | None:
        """None stands for all tools."""
        names = self.allowed if self.tools is None else self.tools
        return None if names is None or "*" in names else names

    def tools_among(self, ours: Sequence[str]) -> tuple[str, ...]:
        """A tool that is limited, as by `Bash(git *)`, is left out whole."""
        barred = {name.partition("(")[0].strip().lower() for name in self.disallowed}
        wanted = (name for name in ours if self.listed is None or name in self.listed)
        return tuple(name for name in wanted if not barred & {name.lower(), "*"})

    @property
    def has_mcp(self) -> bool:
        return self.listed is None and not any(name.startswith(("mcp", "*")) for name in self.disallowed)


def read_claude_agent(path: Path, ours: Sequence[str], notes: list[str]) -> tuple[ClaudeAgent, str] | None:
    """Its fields and its instructions. None for a file, such as a README, that defines no agent."""
    known = [field.alias or name for name, field in ClaudeAgent.model_fields.items()]
    fields, body = read_front_matter(path, [*known, *_UNUSED, "color"])
    if not fields:
        notes.append(f"{path}: it has no front matter, so it is no agent.")
        return None
    agent = known_fields(ClaudeAgent, fields, path)
    if re.search("PreToolUse|PermissionRequest", str(agent.hooks)):
        raise UsageError(
            f"Ignored {path}: its hooks guard its calls, and an agent has no hooks of its own here.",
            "Copy it to .codewave/agents/ with only the tools that need no guard.",
        )
    if lacking := [name for name in agent.listed or () if name not in ours]:
        notes.append(f"{', '.join(lacking)} in {path}: a subagent cannot be given that.")
    if agent.model != "inherit":
        notes.append(f"model: {agent.model} in {path}: it uses its parent's model.")
    unused = [key for key in (*_UNUSED, "hooks") if key in fields]
    if unused := unused + ["permissionMode"] * (agent.mode not in ("default", "plan")):
        notes.append(f"{', '.join(unused)} in {path}: CodeWave's agents have no such field.")
    return agent, body
