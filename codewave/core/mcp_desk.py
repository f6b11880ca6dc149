"""What the person of one conversation does with MCP servers: `/mcp`, their prompts and their resources."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from codewave.agent.protocols import ToolOutput
from codewave.base.markdown import one_line
from codewave.errors import CodeWaveError, Denied, ToolError, UsageError
from codewave.events import Listener, Warned
from codewave.files.mentions import set_apart
from codewave.mcp.asking import Person
from codewave.mcp.prompt_arguments import read_arguments, usage
from codewave.mcp.server import McpServer
from codewave.mcp.servers import McpServers
from codewave.mcp.specs import short_name
from codewave.permissions.gate import Gate
from codewave.protocol.mcp import Resource, mentioned_resources
from codewave.protocol.requests import Answer, Submit
from codewave.protocol.slash import COMMANDS, SlashCommand

MAX_RESOURCES = 20

T = TypeVar("T")

_SECONDS_TO_SUGGEST = 3


class Stopped(ToolError):
    """The person cancelled while a server was at work."""


class McpDesk:
    """`on_change` is called when the commands are no longer the same."""

    def __init__(
        self, servers: McpServers, gate: Gate, root: Path, emit: Listener, on_change: Callable[[], None]
    ) -> None:
        self.servers, self.commands = servers, _commands(servers)
        self._root, self._emit, self._on_change = root, emit, on_change
        self._person = Person(partial(gate.inquire, "MCP"), servers.environment)
        self._work: set[asyncio.Task[Any]] = set()
        for server in servers:
            server.watchers.append(self._follow)

    def cancel(self) -> bool:
        """Stops logins, and the fetching of prompts and resources. False if there was none."""
        return bool([task for task in self._work if task.cancel()])

    async def close(self) -> None:
        for server in self.servers:
            server.watchers.remove(self._follow)
        self.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)

    async def command(self, argument: str) -> Answer:
        try:
            return await self._stoppably(self._command(argument))
        except Stopped as error:
            return Answer(str(error))

    async def _command(self, argument: str) -> Answer:
        match argument.split(maxsplit=1):
            case [] | ["list"]:
                await self.servers.notice_logins()
                return Answer(self.servers.report(), True)
            case ["login", name]:
                return Answer(await self._log_in(self.servers.named(name)))
            case ["logout", name]:
                return Answer(await self.servers.named(name).log_out())
        raise UsageError("/mcp does not take that.", f"Type {COMMANDS['mcp'].usage}.")

    async def prompt(self, line: Submit, command: str, typed: str) -> Submit:
        """The line with the server's prompt in its place. What that mentions was not typed by the person."""
        server, prompt = self.servers.prompts()[command]
        values = read_arguments(prompt, typed)
        if missing := [name for name in prompt.required if name not in values]:
            raise UsageError(
                f"/{command} needs {', '.join(missing)}.", f"Type {self.commands[command].usage}."
            )
        output = await self._stoppably(
            server.request(lambda link: link.prompt(prompt.name, values, self._person))
        )
        if not output.text.strip() and not output.images:
            raise ToolError(f"The MCP server {server.name} gave an empty prompt.")
        text = await asyncio.to_thread(set_apart, output.text, self._root, typed)
        return replace(line, text=text, images=(*line.images, *output.images))

    async def attach(self, line: Submit, typed: str) -> Submit:
        """The line with the resources that were `typed`. A word that names no server is left alone."""
        servers = {short_name(server.name): server for server in self.servers}
        wanted = [(name, uri) for name, uri in mentioned_resources(typed) if name in servers]
        if len(wanted) > MAX_RESOURCES:
            self._emit(Warned(f"Only the first {MAX_RESOURCES} mentioned resources are attached."))
        for name, written in wanted[:MAX_RESOURCES]:
            try:
                uri, output = await self._stoppably(self._read(servers[name], written))
            except Stopped:
                raise
            except CodeWaveError as error:
                self._emit(Warned(f"@{name}:{written} is not attached. {error}"))
                continue
            attached = f"{line.attached}\n\n[Attached: {name}:{uri}]\n{output.text}".lstrip()
            line = replace(line, attached=attached, images=(*line.images, *output.images))
        return line

    async def resources(self) -> tuple[Resource, ...]:
        async def of(server: McpServer) -> list[Resource]:
            names = await _suggested(server, lambda link: link.resources()) or {}
            prefix = short_name(server.name)
            return [Resource(f"{prefix}:{uri.replace(' ', '%20')}", name) for uri, name in names.items()]

        return tuple(each for found in await asyncio.gather(*map(of, self.servers)) for each in found)

    async def complete(self, line: str) -> tuple[str, ...]:
        command, _, typed = line.removeprefix("/").partition(" ")
        if not (found := self.servers.prompts().get(command.lower())):
            return ()
        (server, prompt), word = found, typed.rpartition(" ")[2]
        earlier = read_arguments(prompt, typed.removesuffix(word))
        name, sign, start = word.partition("=")
        if not (sign and name in prompt.arguments):
            name, sign, start = next((n for n in prompt.arguments if n not in earlier), ""), "", word
        values = name and await _suggested(
            server, lambda link: link.complete(prompt.name, name, start, earlier)
        )
        lead = f"{name}=" if sign else ""
        return tuple(lead + (f'"{value}"' if re.search(r"\s", value) else value) for value in values or ())

    async def _log_in(self, server: McpServer) -> str:
        try:
            await server.log_in(self._person)
        except Denied:
            raise UsageError("A login needs a person.", f"Run: codewave mcp login {server.name}") from None
        return f"Logged in to {server.name}. {server.problem}".strip()

    async def _read(self, server: McpServer, written: str) -> tuple[str, ToolOutput]:
        """A template would take the sentence's full stop for a part of the URI, so that is tried last."""
        if (trimmed := written.rstrip(".,;:!?)]'\"")) != written:
            with contextlib.suppress(ToolError):
                return trimmed, await server.request(lambda link: link.read(trimmed, self._person))
        return written, await server.request(lambda link: link.read(written, self._person))

    async def _stoppably(self, work: Coroutine[Any, Any, T]) -> T:
        self._work.add(task := asyncio.create_task(work))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            self._work.discard(task)
        if task.cancelled():
            raise Stopped("Cancelled.")
        return task.result()

    def _follow(self) -> None:
        if (commands := _commands(self.servers)) != self.commands:
            self.commands = commands
            self._on_change()


def _commands(servers: McpServers) -> dict[str, SlashCommand]:
    return {
        name: SlashCommand(name, one_line(prompt.description) or f"A prompt of {server.name}", usage(prompt))
        for name, (server, prompt) in servers.prompts().items()
    }


async def _suggested(server: McpServer, send: Callable[[Any], Awaitable[T]]) -> T | None:
    """Suggestions are not worth a wait or an error."""
    if server.state == "connected":
        with contextlib.suppress(ToolError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_SUGGEST):
                return await server.request(send)
    return None
