"""Which MCP tools one agent is offered.

Each change to that list costs the provider's whole cache. So it is settled at a session's first request,
stored beside the log, and after that changes only when the model loads tools or a server changes one.
"""

import asyncio
import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from codewave.agent.protocols import Tool
from codewave.errors import FileError, ToolError
from codewave.llm.request import ToolSpec
from codewave.mcp.loading import LOAD_TOOLS, LoadTools, names_in
from codewave.mcp.servers import McpServers
from codewave.mcp.tool import McpTool
from codewave.permissions.gate import Gate
from codewave.project.saving import read_record, update_record
from codewave.records import Record, Reply, Stored

# Tools, and characters of their specs. With the built-in ones, both together stay under OpenAI's 128.
MOST_AT_THE_START = (40, 40_000)
MOST_LOADED = (60, 80_000)


class _Offered(Stored):
    name: str
    server: str
    tool: str
    description: str
    parameters: dict[str, Any]
    is_loaded: bool

    @property
    def size(self) -> int:
        return len(self.description) + len(json.dumps(self.parameters))


class Toolbox:
    def __init__(self, servers: McpServers, gate: Gate, log: Path) -> None:
        self._servers, self._gate, self._file = servers, gate, log.with_suffix(".tools")
        self._offered: dict[str, _Offered] = {}
        self._stored: list[_Offered] | None = None
        self._is_settled = False
        self._history: Sequence[Record] = ()

    def tools(self) -> list[Tool]:
        if not self._servers.by_name:
            return []
        tools: list[Tool] = [LoadTools(self._servers, self._load)]
        for each in self._offered.values():
            listed = ToolSpec(each.tool, each.description, each.parameters)
            tools.append(McpTool(each.name, each.server, listed, self._servers, self._gate))
        return tools

    async def brief(self, history: Sequence[Record]) -> Mapping[str, str]:
        """Goes before `tools` for each request. A server's text does not change when tools are loaded."""
        if not self._servers.by_name:
            return {}
        self._history = history
        await self._servers.notice_logins()
        if not self._is_settled:
            await self._settle()
            self._is_settled = True
        listed = self._listed()
        for name, old in self._offered.items():
            if (new := listed.get(name)) and (new.server, new.tool) == (old.server, old.tool):
                self._offered[name] = new.having(is_loaded=old.is_loaded)
        await self._store()
        outright = {name for name, each in self._offered.items() if not each.is_loaded}
        texts = {}
        for server in self._servers:
            if server.offer:
                about, said = f"the MCP server {server.name}", server.offer.instructions
                own = (name for name, each in listed.items() if each.server == server.name)
                names = ", ".join(name for name in own if name not in outright)
                texts[f"the instructions of {about}"] = said and f"Instructions from {about}:\n{said}"
                texts[f"the tools of {about}"] = (
                    names and f"{LOAD_TOOLS} can load these from {about}: {names}"
                )
        return texts

    async def _settle(self) -> None:
        with contextlib.suppress(FileError, KeyError, TypeError, ValueError):  # Without it, we choose anew.
            entries = (await asyncio.to_thread(read_record, self._file))["tools"]
            self._stored = [_Offered.model_validate(entry) for entry in entries]
            self._offered = {each.name: each for each in self._stored if each.server in self._servers.by_name}
            return
        listed = self._listed()
        by_server = [
            [each for each in listed.values() if each.server == name] for name in self._servers.by_name
        ]
        chosen: list[_Offered] = []
        for tools in sorted(by_server, key=len):
            if _fits([*chosen, *tools], MOST_AT_THE_START):
                chosen += tools
        self._offered = {each.name: each.having(is_loaded=False) for each in chosen}
        # A fork has a history, and no list of its own yet.
        for name in dict.fromkeys(_used(self._history)):
            if name in listed:
                self._offered.setdefault(name, listed[name])
        self._make_room(keep=())

    async def _load(self, names: Sequence[str]) -> list[str]:
        """The tools that were unloaded for these. Raises unless all can be loaded."""
        listed = self._listed()
        if not _fits([listed[name] for name in names], MOST_LOADED) and len(names) > 1:
            raise ToolError("Those are too many or too large to load at once.", "Load fewer.")
        if new := {name: listed[name] for name in names if name not in self._offered}:
            # The list changes anyway, so this is the moment to drop what the servers no longer have.
            by_name = self._servers.by_name
            kept = {
                n: each for n, each in self._offered.items() if n in listed or not by_name[each.server].offer
            }
            self._offered = kept | new
        unloaded = self._make_room(keep=names)
        await self._store()
        return unloaded

    def _make_room(self, keep: Sequence[str]) -> list[str]:
        """Unloads those that were not used for the longest time."""
        last_use = {name: place for place, name in enumerate(_used(self._history))}
        loaded = [each for each in self._offered.values() if each.is_loaded]
        loaded.sort(key=lambda each: (each.name in keep, last_use.get(each.name, -1)))
        unloaded = []
        while not _fits(loaded, MOST_LOADED) and loaded[0].name not in keep:
            unloaded.append(self._offered.pop(loaded.pop(0).name).name)
        return unloaded

    def _listed(self) -> dict[str, _Offered]:
        return {
            name: _Offered(
                name=name,
                server=server.name,
                tool=spec.name,
                description=spec.description,
                parameters=spec.schema,
                is_loaded=True,
            )
            for name, (server, spec) in self._servers.listed_tools().items()
        }

    async def _store(self) -> None:
        if (offered := list(self._offered.values())) != self._stored:
            self._stored = offered
            with contextlib.suppress(FileError):  # That costs a resumed session only its cache.
                entries = [each.model_dump() for each in offered]
                await asyncio.to_thread(update_record, self._file, {"tools": entries})


def _fits(tools: Sequence[_Offered], limits: tuple[int, int]) -> bool:
    return len(tools) <= limits[0] and sum(each.size for each in tools) <= limits[1]


def _used(history: Sequence[Record]) -> Iterator[str]:
    """The names that were called or loaded, oldest first."""
    for record in history:
        for call in record.calls if isinstance(record, Reply) else ():
            yield from names_in(call.arguments) if call.name == LOAD_TOOLS else [call.name]
