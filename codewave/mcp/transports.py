"""The two ways to reach a server."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from codewave.tasks.stdio_program import MAX_MESSAGE_BYTES, StdioProgram

_Incoming = SessionMessage | Exception
_SECONDS_BETWEEN_PINGS = 1


@contextlib.asynccontextmanager
async def over_stdio(program: StdioProgram, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    """The SDK's own transport would leave the server running if the app were killed."""
    to_client, incoming = anyio.create_memory_object_stream[_Incoming]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
    heard = asyncio.Event()
    with incoming, outgoing:
        async with asyncio.TaskGroup() as group:
            reading = group.create_task(_read(program, to_client, heard))
            reading.add_done_callback(lambda _task: on_end())
            writing = group.create_task(_write(program, from_client))
            pinging = group.create_task(_ping_until(heard, program))
            try:
                yield incoming, outgoing
            finally:
                for task in (reading, writing, pinging):
                    task.cancel()


@contextlib.asynccontextmanager
async def over_http(
    url: str, headers: Mapping[str, str], auth: httpx2.Auth | None, on_status: Callable[[int], None]
) -> AsyncIterator[Any]:
    """`on_status` hears how each POST was answered, which the SDK's errors do not tell."""

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code)

    async def spare_old_servers(request: httpx2.Request) -> None:
        """The goodbye ends a server on Python `mcp` 1.9.0, for all of its users."""
        if request.method == "DELETE" and request.headers.get("mcp-protocol-version", "") < "2025-06-18":
            raise httpx2.RequestError("The session is left to expire.")

    # It reads the certificates from disk. A call may take any time, since Esc ends it.
    client = await asyncio.to_thread(
        httpx2.AsyncClient,
        headers=headers,
        auth=auth,
        timeout=httpx2.Timeout(30, read=None),
        event_hooks={"request": [spare_old_servers], "response": [note]},
    )
    async with (
        client,
        streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
    ):
        yield streams


async def _ping_until(heard: asyncio.Event, program: StdioProgram) -> None:
    """A server on Python `mcp` 1.9 that has crashed on our first message exits only with its next line."""
    with contextlib.suppress(ConnectionError):
        for number in itertools.count():
            await asyncio.sleep(_SECONDS_BETWEEN_PINGS)
            if heard.is_set():
                return
            await program.send({"jsonrpc": "2.0", "id": f"ping-{number}", "method": "ping"})


async def _read(
    program: StdioProgram, to_client: MemoryObjectSendStream[_Incoming], heard: asyncio.Event
) -> None:
    with to_client, contextlib.suppress(anyio.BrokenResourceError):
        while (content := await program.receive()) is not None:
            heard.set()
            try:
                message = types.jsonrpc_message_adapter.validate_python(content, by_name=False)
            except ValueError as error:
                await to_client.send(error)
            else:
                await to_client.send(SessionMessage(message))


async def _write(program: StdioProgram, from_client: MemoryObjectReceiveStream[SessionMessage]) -> None:
    with from_client:
        async for sent in from_client:
            try:
                await program.send(sent.message.model_dump(mode="json", by_alias=True, exclude_unset=True))
            except ConnectionError:
                program.kill()
