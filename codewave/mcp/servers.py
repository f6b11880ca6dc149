"""The MCP servers of a workspace, or of one of its worktrees."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from codewave.base.markdown import code, fenced
from codewave.config import Folders, McpServerSettings
from codewave.errors import UsageError
from codewave.llm.request import ToolSpec
from codewave.mcp.offer import Prompt
from codewave.mcp.server import McpServer, load_sdk
from codewave.mcp.specs import tool_name

NONE_SET = "No MCP servers are set. Add one under `[mcp.NAME]` in `config.toml`, or in `.mcp.json`."


class McpServers:
    def __init__(
        self,
        configs: Mapping[str, McpServerSettings],
        folders: Folders,
        environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self.environment, self._folders = environment, folders
        self.by_name = {
            name: McpServer(name, configs[name], folders, environment) for name in sorted(configs)
        }
        self.started_at = 0.0
        self._in_worktrees: dict[Path, McpServers] = {}

    def __iter__(self) -> Iterator[McpServer]:
        return iter(self.by_name.values())

    def named(self, name: str) -> McpServer:
        if name not in self.by_name:
            remedy = f"The servers are {', '.join(self.by_name)}." if self.by_name else NONE_SET
            raise UsageError(f"There is no MCP server {name[:80]}.", remedy)
        return self.by_name[name]

    def working_in(self, root: Path) -> "McpServers":
        """A worktree has its own commands, and shares the servers that have an address."""
        if root == self._folders.project:
            return self
        if root not in self._in_worktrees:
            there = self._in_worktrees[root] = McpServers({}, self._folders, self.environment)
            for server in self:
                own = McpServer(server.name, server.settings, self._folders, self.environment, root)
                there.by_name[server.name] = server if server.settings.url else own
        return self._in_worktrees[root]

    async def leave(self, root: Path) -> None:
        """Ends the commands that run in this worktree."""
        there = self._in_worktrees.pop(root, ())
        await asyncio.gather(*(server.close() for server in there if not server.settings.url))

    def start(self) -> None:
        """They connect in the background."""
        self.started_at = self.started_at or time.monotonic()
        for server in self:
            if server.state == "not started":
                server.start()

    async def notice_logins(self) -> None:
        for server in self:
            await server.notice_login()

    async def settled(self, timeout: float) -> None:
        """Returns once each has connected or failed, or the time is up. Loading the SDK does not count."""
        if timeout > 0 and any(server.state == "connecting" for server in self):
            await load_sdk()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for server in self:
                    await server.settled()

    def listed_tools(self) -> dict[str, tuple[McpServer, ToolSpec]]:
        """By the name that the model and the rules use. The spec has the server's own."""
        tools: dict[str, tuple[McpServer, ToolSpec]] = {}
        for server in self:
            for spec in server.offer.tools if server.offer else ():
                tools[tool_name(server.name, spec.name, tools)] = server, spec
        return tools

    def prompts(self) -> dict[str, tuple[McpServer, Prompt]]:
        """By the name of the slash command."""
        prompts: dict[str, tuple[McpServer, Prompt]] = {}
        for server in self:
            for prompt in server.offer.prompts if server.offer else ():
                prompts[tool_name(server.name.lower(), prompt.name.lower(), prompts)] = server, prompt
        return prompts

    def secrets(self) -> set[str]:
        return {secret for server in self for secret in server.secrets}

    def report(self) -> str:
        return "\n\n".join(map(self._describe, self)) or NONE_SET

    async def close(self) -> None:
        await asyncio.gather(*map(self.leave, list(self._in_worktrees)), *(server.close() for server in self))

    def _describe(self, server: McpServer) -> str:
        parts = [f"{code(server.name)}: **{server.state}**{server.summary.removeprefix(server.state)}"]
        if server.state == "connected" and server.offer:
            tools = [spec.name for spec in server.offer.tools]
            commands = [f"/{name}" for name, (owner, _) in self.prompts().items() if owner is server]
            parts += [", ".join(map(code, names)) for names in (tools, commands) if names]
        if server.problem:
            parts.append(fenced(server.problem))
        return "\n\n".join(parts)
