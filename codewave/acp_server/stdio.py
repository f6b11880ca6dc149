"""JSON-RPC lines on stdin and stdout, as a transport for the SDK's connection.

The SDK's own transport has no size limit, and lets through messages that end its receive loop. Here,
too, sending needs no `await`, so messages leave in the order of the events that caused them.
"""

import asyncio
import contextlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from acp import RequestError

from codewave.base.concurrency import Changes
from codewave.base.outlet import Outlet

MAX_MESSAGE_BYTES = 32_000_000

_SECONDS_FOR_LAST_WORDS = 5

Json = dict[str, Any]


class Result(Json):
    """A request's result, with something that must not be sent before it."""

    def __init__(self, fields: Json, afterwards: Callable[[], None]) -> None:
        super().__init__(fields)
        self.afterwards = afterwards


class Stdio:
    def __init__(self) -> None:
        # Private copies, so that no stray print and no child process can touch the protocol.
        source, sink = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.set_blocking(source, True)

        self._loop = asyncio.get_running_loop()
        self._incoming: asyncio.Queue[Json | RequestError | None] = asyncio.Queue()
        self._outlet = Outlet(sink, self.end_input)
        self._unanswered = 0
        self._answers = Changes()
        # A daemon, because nothing can interrupt its read when a signal ends the server.
        threading.Thread(target=self._read_all, args=(source,), name="stdin", daemon=True).start()

    def notify(self, method: str, params: Json) -> None:
        self._post({"method": method, "params": params})

    def end_input(self) -> None:
        self._incoming.put_nowait(None)

    async def all_answered(self) -> None:
        await self._answers.until(lambda: not self._unanswered)

    async def send(self, message: Json) -> None:
        self._post(message)
        if "method" not in message:
            self._unanswered -= 1
            self._answers.announce()
            if isinstance(result := message.get("result"), Result):
                result.afterwards()

    async def receive(self) -> Json | None:
        while isinstance(message := await self._incoming.get(), RequestError):
            self._post({"id": None, "error": message.to_error_obj()})
        if message and "method" in message and "id" in message:
            self._unanswered += 1
        return message

    async def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._outlet.close(), _SECONDS_FOR_LAST_WORDS)

    def _post(self, message: Json) -> None:
        self._outlet.line(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False))

    def _read_all(self, descriptor: int) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            with contextlib.suppress(OSError), open(descriptor, "rb") as source:
                while line := source.readline(MAX_MESSAGE_BYTES + 1):
                    if not line.isspace():
                        message = _parse(line) if _is_whole(line) else _skip_rest(source)
                        self._loop.call_soon_threadsafe(self._incoming.put_nowait, message)
            self._loop.call_soon_threadsafe(self.end_input)


def _is_whole(line: bytes) -> bool:
    return len(line) <= MAX_MESSAGE_BYTES or line.endswith(b"\n")


def _skip_rest(source: BinaryIO) -> RequestError:
    while (part := source.readline(1 << 20)) and not part.endswith(b"\n"):
        pass
    return RequestError(-32600, "The message is larger than 32 MB. Send less at once.")


def _parse(line: bytes) -> Json | RequestError:
    try:
        message = json.loads(line, parse_constant=int)  # NaN is no JSON, and must not be echoed as an id.
    except (ValueError, RecursionError):
        return RequestError(-32700, "The line is not JSON. Send one JSON-RPC object a line.")
    if isinstance(message, dict) and isinstance(message.get("id"), str | int | float | None):
        if isinstance(message.get("method"), str):
            return message
        is_response = "result" in message or isinstance(message.get("error"), dict)
        if "method" not in message and "id" in message and is_response:
            return message
    return RequestError(-32600, "The line is not a JSON-RPC request, notification or response.")
