"""One connection to an MCP server, through the official SDK."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from codewave.agent.protocols import ToolOutput
from codewave.base.concurrency import Changes
from codewave.errors import ToolError
from codewave.llm.request import ToolSpec
from codewave.mcp.results import bounded, output_of
from codewave.mcp.specs import portable_spec
from codewave.mcp.transports import over_http, over_stdio
from codewave.tasks.stdio_program import StdioProgram

CONNECT_SECONDS = 60
MAX_TOOLS = 500

_CLIENT = types.Implementation(name="codewave", version=version("codewave"))

# Without a handler, the SDK's complaints would be printed over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
# The first connection would import this on the event loop.
importlib.import_module("anyio._backends._asyncio")


class Connection:
    """Serving runs until it is cancelled, or raises a `ToolError` that says why the connection ended."""

    def __init__(self, on_listed: Callable[[list[ToolSpec]], None], warn: Callable[[str], None]) -> None:
        self._on_listed, self._warn = on_listed, warn
        self._client: Client | None = None
        self._changes = Changes()
        self._stale = self._lost = False
        self._http_status = 200

    async def serve_http(self, url: str, headers: Mapping[str, str]) -> None:
        cause = await self._talk(over_http(url, headers, self._note_status))
        if self._http_status in (401, 403):
            cause = "It needs a login. Give a token in its headers."
        status = f"It answered with HTTP {self._http_status}. " if self._http_status >= 400 else ""
        raise ToolError(f"{status}{cause or 'The connection was lost.'}")

    async def serve_stdio(self, program: StdioProgram) -> None:
        program.on_junk = lambda line: self._warn(f"It wrote something else than MCP to stdout: {line}")
        cause = await self._talk(over_stdio(program, self._lose))
        raise ToolError(f"{cause or f'It {await program.how_it_ended()}.'}{program.stderr()}")

    async def call(self, tool: str, arguments: dict[str, Any], show: Callable[[str], None]) -> ToolOutput:
        """Raises a `ConnectionError` if the connection is lost, after which serving ends."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            show((message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))[:2000])

        assert self._client
        if self._lost:
            raise ConnectionError
        try:
            return output_of(await self._client.call_tool(tool, arguments, progress_callback=report))
        except (MCPError, ValueError, RuntimeError) as error:
            # 404 is how a server says that it has forgotten the session.
            if isinstance(error, ConnectionClosedError) or self._http_status in (401, 404):
                self._lose()
                raise ConnectionError from error
            raise ToolError(bounded(f"The call failed: {error}")) from None

    async def _talk(self, transport: Any) -> str:
        """What went wrong, unless the connection simply closed."""
        client = Client(
            transport,
            client_info=_CLIENT,
            message_handler=self._hear,
            cache=None,
            validate_tool_results=False,
        )
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as limit, client, asyncio.TaskGroup() as group:
                self._client = client
                listening = group.create_task(self._listen(client))
                while not self._lost:
                    self._stale = False
                    self._on_listed(await self._list_tools(client))
                    limit.reschedule(None)
                    await self._changes.until(lambda: self._stale or self._lost)
                listening.cancel()
        except Exception as error:  # noqa: BLE001 - the SDK passes on whatever its transports raise
            return _explain(error)
        finally:
            self._lost = True
        return ""

    async def _list_tools(self, client: Client) -> list[ToolSpec]:
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _page in range(MAX_TOOLS if client.server_capabilities.tools else 0):
            listing = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in listing.tools}
            if not (cursor := listing.next_cursor) or len(tools) > MAX_TOOLS:
                break
        if cursor or len(tools) > MAX_TOOLS:
            self._warn(f"Its list of tools is cut off at {MAX_TOOLS} tools or pages.")
        specs = []
        for tool in list(tools.values())[:MAX_TOOLS]:
            if spec := portable_spec(tool.name, tool.description or "", tool.input_schema):
                specs.append(spec)
            else:
                self._warn(f"The tool {tool.name} is left out: its schema is larger than 100 kB.")
        return sorted(specs, key=lambda spec: spec.name)

    async def _listen(self, client: Client) -> None:
        """Newer servers tell of changes only if asked. Older ones just send them, to `_hear`."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _change in changes:
                        self._outdate()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._outdate()

    def _outdate(self) -> None:
        self._stale = True
        self._changes.announce()

    def _lose(self) -> None:
        self._lost = True
        self._changes.announce()

    def _note_status(self, status: int) -> None:
        self._http_status = status


def _explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError):
        return ""
    if isinstance(error, TimeoutError):
        return f"It did not connect within {CONNECT_SECONDS} s."
    return f"The connection failed: {str(error)[:1000].rstrip('.') or type(error).__name__}."
