"""A workspace's MCP servers, and their tools as the model calls them."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codewave.agent.protocols import Call, Tool, ToolOutput
from codewave.base.markdown import code, fenced
from codewave.config import McpServerSettings
from codewave.llm.request import ToolSpec
from codewave.mcp.server import McpServer, load_sdk
from codewave.mcp.specs import tool_name
from codewave.permissions.actions import Permit, UseOutsideTool


@dataclass(frozen=True)
class McpTool:
    """`listed` has the name by which the server knows it."""

    name: str
    listed: ToolSpec
    server: McpServer
    permit: Permit
    side_by_side: bool = False

    @property
    def spec(self) -> ToolSpec:
        return replace(self.listed, name=self.name)

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        call.if_interrupted(lambda: "The server had not been called.")
        await self.permit.check(UseOutsideTool(self.name, json.dumps(arguments, ensure_ascii=False)))
        call.if_interrupted(lambda: "The server was told to stop, but the call may have taken effect.")
        return await self.server.call(self.listed.name, arguments, call.progress)


_NONE = "No MCP servers are set. Add one under `[mcp.NAME]` in `config.toml`, or in `.mcp.json`."


class McpServers:
    def __init__(
        self,
        configs: Mapping[str, McpServerSettings],
        project: Path,
        environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self._servers = [McpServer(name, configs[name], project, environment) for name in sorted(configs)]

    def start(self) -> None:
        """They connect in the background."""
        for server in self._servers:
            server.start()

    async def settled(self, timeout: float) -> None:
        """Returns once each has connected or failed, or the time is up. Loading the SDK does not count."""
        if timeout > 0 and any(server.state == "connecting" for server in self._servers):
            await load_sdk()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for server in self._servers:
                    await server.settled()

    def tools(self, permit: Permit) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for server in self._servers:
            for spec in server.specs:
                name = tool_name(server.name, spec.name, tools)
                tools[name] = McpTool(name, spec, server, permit)
        return list(tools.values())

    def report(self) -> str:
        return "\n\n".join(map(_describe, self._servers)) or _NONE

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))


def _describe(server: McpServer) -> str:
    count = len(server.specs)
    tools = f", {count} tool{'' if count == 1 else 's'}" if server.state == "connected" else ""
    parts = [f"{code(server.name)}: **{server.state}**{tools}"]
    if tools and count:
        parts.append(", ".join(code(spec.name) for spec in server.specs))
    if server.problem:
        parts.append(fenced(server.problem))
    return "\n\n".join(parts)
