"""One MCP server's state, and the task that keeps its connection."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from codewave.agent.protocols import ToolOutput
from codewave.base.concurrency import Changes, load_module
from codewave.config import McpServerSettings
from codewave.errors import CodeWaveError, ToolError
from codewave.llm.request import ToolSpec
from codewave.tasks.stdio_program import StdioProgram

if TYPE_CHECKING:
    from codewave.mcp.connection import Connection

_GOODBYE_SECONDS = 1

State = Literal["not started", "connecting", "connected", "failed", "closed"]


class McpServer:
    """`specs` outlast a failure, so that a model's next call learns of it from an error result."""

    def __init__(
        self,
        name: str,
        settings: McpServerSettings,
        project: Path,
        environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self.name = name
        self.state: State = "not started"
        self.problem = ""
        self.specs: list[ToolSpec] = []
        self._settings, self._project, self._environment = settings, project, environment
        self._changes = Changes()
        self._connection: Connection | None = None
        self._serving: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self.state in ("not started", "failed"):
            self.state, self.problem = "connecting", ""
            self._serving = asyncio.create_task(self._serve(), name=f"MCP server {self.name}")

    async def settled(self) -> None:
        await self._changes.until(lambda: self.state != "connecting")

    async def call(self, tool: str, arguments: dict[str, Any], progress: Callable[[str], None]) -> ToolOutput:
        await self.settled()
        if connection := self._connection:
            try:
                return await connection.call(tool, arguments, progress)
            except ConnectionError:
                await self._changes.until(lambda: self._connection is not connection)
        problem = self.problem
        # Not silently before the call, because the model may rely on what the server remembered.
        self.start()
        again = "\nIt is being connected afresh, so a later call may work." if self.state != "closed" else ""
        raise ToolError(f"The MCP server {self.name} is not connected. {problem}{again}")

    async def close(self) -> None:
        self._settle("closed")
        # The second cancel is for an HTTP server that does not answer the goodbye.
        while self._serving and self._serving.cancel():
            await asyncio.wait([self._serving], timeout=_GOODBYE_SECONDS)

    async def _serve(self) -> None:
        settings = self._settings
        try:
            if settings.url:
                await (await self._new_connection()).serve_http(settings.url, settings.headers)
            else:
                environment = {**self._environment(), **settings.env}
                # The server starts first, so that it gets ready while the SDK loads.
                async with StdioProgram.running(settings.command, self._project, environment) as program:
                    await (await self._new_connection()).serve_stdio(program)
        except CodeWaveError as error:
            self.problem = str(error)
        finally:
            self._settle("failed")

    async def _new_connection(self) -> "Connection":
        await load_sdk()
        from codewave.mcp.connection import Connection

        def listed(specs: list[ToolSpec]) -> None:
            self.specs = specs
            self._settle("connected", connection)

        def warn(text: str) -> None:
            self.problem = text

        connection = Connection(listed, warn)
        return connection

    def _settle(self, state: State, connection: "Connection | None" = None) -> None:
        if self.state != "closed":
            self.state, self._connection = state, connection
            self._changes.announce()


async def load_sdk() -> None:
    await load_module("codewave.mcp.connection")
