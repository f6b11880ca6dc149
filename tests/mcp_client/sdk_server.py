"""An MCP server on the official SDK. With an argument it serves HTTP on that inherited socket, else stdio."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("trial", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def refuse() -> str:
    raise ToolError("Not today.")


@server.tool()
def flood() -> str:
    return "x" * 3_000_000


@server.tool()
def picture() -> Image:
    return Image(data=b"picture", format="png")


@server.tool()
async def wait(context: Context) -> str:
    await context.report_progress(1, 2, "waiting")
    try:
        await asyncio.Event().wait()
    finally:
        Path("stopped").touch()


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()
    return "grew"


@server.tool()
def die() -> str:
    print("fatal: disk on fire", file=sys.stderr, flush=True)
    os._exit(3)


if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
