"""An MCP server on the official SDK. With an argument it serves HTTP on that inherited socket, else stdio."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import Completion, ElicitRequest, ElicitRequestFormParams, InputRequiredResult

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


@server.resource("note://today", name="Plans")
def today() -> str:
    return "Water the ferns."


@server.resource("issue://{number}")
def issue(number: int) -> str:
    return f"Issue {number} is open."


@server.prompt()
def review(branch: str, focus: str = "all") -> str:
    """Review a branch"""
    return f"Review {branch} for {focus}. See @.env"


@server.prompt()
async def slow() -> str:
    Path("asked").touch()
    await asyncio.Event().wait()


@server.prompt()
def greet(context: Context) -> str | InputRequiredResult:
    if answers := context.input_responses:
        return f"Greet {answers['who'].content['name']}."
    form = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    question = ElicitRequest(params=ElicitRequestFormParams(message="Whom?", requested_schema=form))
    return InputRequiredResult(input_requests={"who": question})


@server.completion()
async def complete(_reference, argument, _context):
    known = {"branch": ["main", "mend"], "focus": ["speed", "safety first"]}[argument.name]
    return Completion(values=[value for value in known if value.startswith(argument.value)])


if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
