"""JSON over HTTP on a Unix socket, from both ends."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import h11

from codewave.errors import SessionError
from codewave.protocol.codec import MAX_LINE_BYTES, PROTOCOL

MAX_HEAD_BYTES = 1 << 14
_UPGRADE = [("Connection", "Upgrade"), ("Upgrade", PROTOCOL)]

Answer = tuple[int, dict[str, Any]]
# Takes a method and a target.
Responder = Callable[[str, str], Awaitable[Answer]]


async def answer_one(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    respond: Responder,
    upgrades: Callable[[], bool],
) -> bool:
    """Answers a connection's first request, and ignores its body. True if it has turned to the protocol."""
    connection = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
    try:
        request = await _next_event(connection, reader)
        if not isinstance(request, h11.Request):
            return False
        if connection.they_are_waiting_for_100_continue:
            writer.write(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
        while isinstance(await _next_event(connection, reader), h11.Data):
            pass
    except h11.RemoteProtocolError as error:
        method, (status, payload) = "", (error.error_status_hint, {"error": f"Bad HTTP: {error}."})
    else:
        method = request.method.decode()
        if request.target != b"/attach":
            status, payload = await respond(method, request.target.decode())
        elif dict(request.headers).get(b"upgrade") != PROTOCOL.encode():
            status, payload = 426, {"error": f"This CodeWave speaks {PROTOCOL}."}
        elif not upgrades():
            status, payload = 409, {"error": "No conversation can be joined here now."}
        else:
            writer.write(connection.send(h11.InformationalResponse(status_code=101, headers=_UPGRADE)))
            return True

    body = json.dumps(payload).encode() + b"\n"
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), "Connection": "close"}
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        headers["Allow"] = payload["allow"]
    head = h11.Response(status_code=status, headers=list(headers.items()), reason=HTTPStatus(status).phrase)
    writer.write(connection.send(head))
    if method != "HEAD":
        writer.write(connection.send(h11.Data(body)))
    await writer.drain()
    return False


async def upgrade(socket: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """A connection for the protocol, on which the client speaks first. Raises OSError if it is refused."""
    reader, writer = await asyncio.open_unix_connection(socket, limit=MAX_LINE_BYTES)
    with contextlib.ExitStack() as closing:
        closing.callback(writer.close)
        connection = h11.Connection(h11.CLIENT)
        writer.write(
            connection.send(
                h11.Request(method="GET", target="/attach", headers=[("Host", "codewave"), *_UPGRADE])
            )
        )
        with contextlib.suppress(h11.RemoteProtocolError):
            status = getattr(await _next_event(connection, reader), "status_code", None)
            if status == HTTPStatus.SWITCHING_PROTOCOLS:
                closing.pop_all()
                return reader, writer
            if status == HTTPStatus.UPGRADE_REQUIRED:
                remedy = "Let it finish, or end it with `codewave sessions stop`; then resume it."
                raise SessionError("That conversation runs in another version of CodeWave.", remedy)
    raise ConnectionError("it takes no client")


async def exchange(socket: str, method: str, target: str) -> Answer:
    """Raises OSError if nobody listens, or if the answer breaks off."""
    reader, writer = await asyncio.open_unix_connection(socket)
    with contextlib.closing(writer):
        connection = h11.Connection(h11.CLIENT)
        writer.write(
            connection.send(h11.Request(method=method, target=target, headers=[("Host", "codewave")]))
        )
        body = bytearray()
        with contextlib.suppress(h11.RemoteProtocolError, ValueError):
            if isinstance(head := await _next_event(connection, reader), h11.Response):
                while isinstance(piece := await _next_event(connection, reader), h11.Data):
                    body += piece.data
                return head.status_code, json.loads(body)
    raise ConnectionError("the answer broke off")


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await reader.read(MAX_HEAD_BYTES))
    return event
