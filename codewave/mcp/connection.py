"""One connection to an MCP server, through the official SDK."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any, Literal

import mcp_types as types
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, UrlElicitationRequiredError

from codewave.agent.protocols import ToolOutput
from codewave.base.concurrency import Changes
from codewave.errors import ToolError
from codewave.mcp import listing, results
from codewave.mcp.asking import Person
from codewave.mcp.elicitation import Questions
from codewave.mcp.login import Login
from codewave.mcp.offer import Offer
from codewave.mcp.transports import over_http, over_stdio
from codewave.tasks.stdio_program import StdioProgram

CONNECT_SECONDS = 60

# "auto" begins with `server/discover`, on which servers of some older SDKs crash.
Mode = Literal["auto", "legacy"]

_CLIENT = types.Implementation(name="codewave", version=version("codewave"))
_TAKES_DISCOVER_SINCE = "2025-11-25"
_UNHEARD = "The server had a question for the user, and nobody is here to answer it."

# Without a handler, the SDK's complaints would be printed over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
# The first connection would import this on the event loop.
importlib.import_module("anyio._backends._asyncio")


class Connection:
    """Serving runs until it is cancelled, or raises a `ToolError` that says why the connection ended.

    It returns if the other mode should be tried. A request raises a `ConnectionError` if the connection
    is lost, after which serving ends.
    """

    def __init__(
        self, name: str, login: Login | None, on_listed: Callable[[Offer], None], warn: listing.Warn
    ) -> None:
        self.needs_login = False
        self._login, self._on_listed, self._warn = login, on_listed, warn
        self._questions, self._changes = Questions(name), Changes()
        self._client: Client | None = None
        self._failure: BaseException | None = None
        self._stale = self._lost = False
        self._http_status = 200

    async def serve_http(self, url: str, headers: Mapping[str, str], mode: Mode) -> None:
        """Others may use this server too, so it gets "auto" only once "legacy" has shown it to be recent."""
        transport = over_http(url, headers, self._login.auth if self._login else None, self._note_status)
        is_recent = await self._talk(transport, mode, leaves_if_recent=mode == "legacy")
        is_refused = self._http_status in (401, 403)
        takes_no_handshake = isinstance(self._failure, MCPError) and not (self._client or is_refused)
        if mode == "legacy" and (is_recent or takes_no_handshake):
            return
        cause = self._cause()
        if isinstance(self._failure, OAuthError):
            self.needs_login = isinstance(self._failure, AuthorizationRequiredError)
            raise ToolError(cause)
        if is_refused:
            cause = (
                "It refuses this login."
                if self._login
                else "It needs a login. Check the token in its headers."
            )
        status = f"It answered with HTTP {self._http_status}. " if self._http_status >= 400 else ""
        raise ToolError(f"{status}{cause or 'The connection was lost.'}")

    async def serve_stdio(self, program: StdioProgram, mode: Mode) -> None:
        program.on_junk = lambda line: self._warn(f"It wrote something else than MCP to stdout: {line}")
        await self._talk(over_stdio(program, self._lose), mode)
        if (cause := self._cause()) or self._client or mode == "legacy":
            raise ToolError(f"{cause or f'It {await program.how_it_ended()}.'}{program.stderr()}")

    async def call(
        self, tool: str, arguments: dict[str, Any], show: Callable[[str], None], person: Person
    ) -> ToolOutput:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            show((message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))[:2000])

        async def send(client: Client) -> ToolOutput:
            return results.output_of(await client.call_tool(tool, arguments, progress_callback=report))

        return await self._for(person, send)

    async def read(self, uri: str, person: Person) -> ToolOutput:
        async def send(client: Client) -> ToolOutput:
            return results.output_of_resource(await client.read_resource(uri))

        return await self._for(person, send)

    async def prompt(self, name: str, arguments: dict[str, str], person: Person) -> ToolOutput:
        async def send(client: Client) -> ToolOutput:
            return results.output_of_prompt(await client.get_prompt(name, arguments))

        return await self._for(person, send)

    async def resources(self) -> dict[str, str]:
        async with self._requesting() as client:
            return await listing.resources_of(client, self._warn)

    async def complete(self, prompt: str, argument: str, start: str, earlier: dict[str, str]) -> list[str]:
        async with self._requesting() as client:
            if not client.server_capabilities.completions:
                return []
            reference, wanted = types.PromptReference(name=prompt), {"name": argument, "value": start}
            return (await client.complete(reference, wanted, earlier)).completion.values

    async def _for(self, person: Person, send: Callable[[Client], Awaitable[ToolOutput]]) -> ToolOutput:
        async with self._requesting() as client, self._questions.go_to(person) as caller:
            try:
                output = await send(client)
            except MCPError as error:
                if caller.was_unheard:
                    raise ToolError(_UNHEARD, results.bounded(f"It then failed: {error}")) from None
                if error.code != types.URL_ELICITATION_REQUIRED:
                    raise
                for visit in UrlElicitationRequiredError.from_error(error.error).elicitations:
                    if getattr(await self._questions.answer(None, visit), "action", "") != "accept":
                        why = _UNHEARD if caller.was_unheard else "The user did not go there."
                        raise ToolError("The server needs a visit to a web page first.", why) from None
                output = await send(client)
        if caller.was_unheard:
            return ToolOutput(f"{output.text}\n[{_UNHEARD}]", output.status, images=output.images)
        return output

    @contextlib.asynccontextmanager
    async def _requesting(self) -> AsyncIterator[Client]:
        assert self._client
        if self._lost:
            raise ConnectionError
        try:
            yield self._client
        except OAuthError as error:
            assert self._login
            if isinstance(error, AuthorizationRequiredError) and error.reason != "insufficient_scope":
                self._failure = error
                self._lose()
                raise ConnectionError from error
            raise ToolError(self._login.explain(error)) from None
        except (MCPError, ValueError, RuntimeError) as error:
            # 404 is how a server says that it has forgotten the session.
            if isinstance(error, ConnectionClosedError) or self._http_status in (401, 404):
                self._lose()
                raise ConnectionError from error
            raise ToolError(results.bounded(f"The call failed: {error}")) from None

    async def _talk(self, transport: Any, mode: Mode, leaves_if_recent: bool = False) -> bool:
        """Whether it left for that reason."""
        client = Client(
            transport,
            mode=mode,
            client_info=_CLIENT,
            message_handler=self._hear,
            elicitation_callback=self._questions.answer,
            cache=None,
            validate_tool_results=False,
        )
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as limit, client, asyncio.TaskGroup() as group:
                if leaves_if_recent and client.protocol_version >= _TAKES_DISCOVER_SINCE:
                    return True
                self._client = client
                listening = group.create_task(self._listen(client))
                while not self._lost:
                    self._stale = False
                    self._on_listed(await listing.offer_of(client, self._warn))
                    limit.reschedule(None)
                    await self._changes.until(lambda: self._stale or self._lost)
                listening.cancel()
        except Exception as error:  # noqa: BLE001 - the SDK passes on whatever its transports raise
            self._failure = self._failure or _first_of(error)
        finally:
            self._lost = True
        return False

    async def _listen(self, client: Client) -> None:
        """Newer servers tell of changes only if asked. Older ones just send them, to `_hear`."""
        able = client.server_capabilities
        tools, prompts = (bool(each and each.list_changed) for each in (able.tools, able.prompts))
        if tools or prompts:
            with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, MCPError, OAuthError):
                async with client.listen(tools_list_changed=tools, prompts_list_changed=prompts) as changes:
                    async for _change in changes:
                        self._outdate()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._outdate()

    def _cause(self) -> str:
        """What went wrong, unless the connection simply closed."""
        match self._failure:
            case None | ConnectionClosedError():
                return ""
            case TimeoutError():
                return f"It did not connect within {CONNECT_SECONDS} s."
            case OAuthError() as error if self._login:
                return self._login.explain(error)
        return (
            f"The connection failed: {str(self._failure)[:1000].rstrip('.') or type(self._failure).__name__}."
        )

    def _outdate(self) -> None:
        self._stale = True
        self._changes.announce()

    def _lose(self) -> None:
        self._lost = True
        self._changes.announce()

    def _note_status(self, status: int) -> None:
        self._http_status = status


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
