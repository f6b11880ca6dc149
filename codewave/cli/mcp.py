"""`codewave mcp`: lists this folder's MCP servers, and logs in to them."""

import argparse
import asyncio
import contextlib
import os
import sys
import threading

from codewave.base.text import plain
from codewave.core.workspace import Workspace
from codewave.events import Choices
from codewave.mcp.asking import OPEN, Person
from codewave.mcp.server import McpServer
from codewave.mcp.servers import NONE_SET, McpServers


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave mcp",
        description="See this folder's MCP servers, and log in to them.",
        allow_abbrev=False,
    )
    actions = parser.add_subparsers(dest="action")
    listing = actions.add_parser("list", help="connect to each server and show its state (the default)")
    login = actions.add_parser("login", help="log in with OAuth")
    logout = actions.add_parser("logout", help="revoke and delete a login")
    for each in (login, logout):
        each.add_argument("name", metavar="NAME")
    for each in (parser, listing, login, logout):
        each.add_argument(
            "--trust", action="store_true", default=argparse.SUPPRESS, help="use the project's own servers"
        )
    return parser


def main(argv: list[str]) -> int:
    return asyncio.run(_run(command_parser().parse_args(argv)))


async def _run(arguments: argparse.Namespace) -> int:
    # It is not opened, which would start every server.
    workspace = Workspace.open(trust=getattr(arguments, "trust", None))
    for warning in workspace.warnings:
        print(f"codewave: {plain(warning)}", file=sys.stderr)
    servers = workspace.mcp
    try:
        match arguments.action:
            case "login":
                server = servers.named(arguments.name)
                await server.log_in(Person(_Keyboard().ask, servers.environment))
                print(plain(f"Logged in.\n{_line(server)}"))
                return int(server.state != "connected")
            case "logout":
                print(plain(await servers.named(arguments.name).log_out()))
                return 0
        return await _list(servers)
    finally:
        await servers.close()


async def _list(servers: McpServers) -> int:
    servers.start()
    for server in servers:
        await server.settled()
        print(plain(_line(server)), flush=True)
    if not servers.by_name:
        print(NONE_SET)
    return int(any(server.state != "connected" for server in servers))


def _line(server: McpServer) -> str:
    return "\n  ".join([f"{server.name}: {server.summary}", *server.problem.splitlines()])


class _Keyboard:
    """Without input it waits on, since the browser can still finish the login."""

    def __init__(self) -> None:
        self._lines = asyncio.Queue[str]()
        self._reading = threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True)

    async def ask(self, question: str, choices: Choices) -> tuple[str, ...]:
        offer = "\nEnter opens it in your browser." * (OPEN in choices.options)
        print(plain(question + offer), flush=True)
        if not self._reading.ident:
            self._reading.start()
        line = (await self._lines.get()).strip()
        return (line,) if line else tuple(option.label for option in choices.options)

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        # Not `sys.stdin`, whose lock this thread would hold while Python exits.
        with contextlib.suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as keys:
            for line in keys:
                loop.call_soon_threadsafe(self._lines.put_nowait, os.fsdecode(line))
