"""The tool with which a model finds and loads MCP tools."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.markdown import one_line
from codewave.base.values import dataclass
from codewave.errors import ToolError
from codewave.llm.request import ToolSpec
from codewave.mcp.servers import McpServers

LOAD_TOOLS = "LoadTools"

_MOST_FOUND = 15
_SECONDS_TO_CONNECT = 10
_SPEC = ToolSpec(
    LOAD_TOOLS,
    "Loads MCP tools that you were given only by name, so that you can call them from your next reply on. "
    "Load all that the task needs in one call. If the names do not tell you enough, search first.",
    {
        "type": "object",
        "properties": {
            "names": {"type": "array", "items": {"type": "string"}, "description": "The tools to load."},
            "search": {"type": "string", "description": "Lists the tools that best match these words."},
        },
    },
)


@dataclass(frozen=True)
class LoadTools:
    """It needs no permission: each tool asks by its own name when it is called."""

    servers: McpServers
    load: Callable[[Sequence[str]], Awaitable[list[str]]]
    name: str = LOAD_TOOLS
    side_by_side: bool = False

    @property
    def spec(self) -> ToolSpec:
        return _SPEC

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        names, search = names_in(arguments), str(arguments.get("search") or "")
        if not names and not search:
            raise ToolError("No tool is named.", "Give names, or words to search for.")
        if not names or not self.servers.listed_tools().keys() >= set(names):
            await self.servers.settled(_SECONDS_TO_CONNECT)
        known = self.servers.listed_tools()
        found = [name for name in names if name in known]
        lines = []
        if found:
            unloaded = await self.load(found)
            lines.append(f"Loaded {', '.join(found)}.")
            lines += [f"Unloaded to make room: {', '.join(unloaded)}."] * bool(unloaded)
        if unknown := [name for name in names if name not in known]:
            lines.append(f"There is no tool {one_line(', '.join(unknown), 1000)}.")
        if unknown or search:
            lines += self._matches(search or " ".join(unknown)) or ["No tool matches."]
            lines += [
                f"The server {s.name} is not connected: {s.state}." for s in self.servers if not s.offer
            ]
        return ToolOutput("\n".join(lines), "error" if unknown and not found else "ok")

    def _matches(self, search: str) -> list[str]:
        words = set(re.findall(r"[^\W_]+", search[:1000].lower())) - {"mcp"}
        scored = []
        for name, (_, spec) in self.servers.listed_tools().items():
            title, about = name.lower(), spec.description.lower()
            if score := sum(2 * (word in title) + (word in about) for word in words):
                scored.append((-score, f"{name}: {one_line(spec.description)}"))
        return [line for _, line in sorted(scored)[:_MOST_FOUND]]


def names_in(arguments: dict[str, Any]) -> list[str]:
    """Models send a list, a list as JSON text, or one name."""
    given = arguments.get("names") or ""
    text = " ".join(map(str, given)) if isinstance(given, list) else str(given)
    return list(dict.fromkeys(re.findall(r"[\w-]+", text)))
