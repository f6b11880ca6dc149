"""Gives a response's body as server-sent events, whatever type the server declared for it."""

import asyncio
import codecs
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable

import httpx2

WHOLE = "whole"

# Older llama.cpp servers put an error in a field of that name, which no event has.
_ERROR_FIELD = b"error:"
# Chunks that have already arrived are read without ever waiting, so reading must make way by itself.
_BYTES_BETWEEN_PAUSES = 1 << 15


@contextlib.asynccontextmanager
async def events_of(
    response: httpx2.Response, max_size: int, after_batch: Callable[[], None]
) -> AsyncIterator[httpx2.EventSource]:
    """A body that is one JSON document or a web page becomes a single event named `WHOLE`."""
    headers = {"content-type": "text/event-stream"}
    async with contextlib.aclosing(_batches(response, after_batch)) as batches:
        framed = httpx2.Response(200, headers=headers, content=_framed(batches), request=response.request)
        yield httpx2.EventSource(framed, max_event_size=max_size)


async def _batches(response: httpx2.Response, after_batch: Callable[[], None]) -> AsyncGenerator[bytes, None]:
    """What has arrived, in pieces that are quick to read. No chunk waits for a later one."""
    room = _BYTES_BETWEEN_PAUSES
    async with contextlib.aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            for start in range(0, len(chunk), _BYTES_BETWEEN_PAUSES):
                if len(batch := chunk[start : start + _BYTES_BETWEEN_PAUSES]) > room:
                    await asyncio.sleep(0)
                    room = _BYTES_BETWEEN_PAUSES
                room -= len(batch)
                yield batch
                after_batch()


async def _framed(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    start = b""
    async for chunk in chunks:
        start = (start + chunk).removeprefix(codecs.BOM_UTF8).lstrip()
        # Blank lines are keep-alives, and a few bytes do not yet tell what follows.
        if len(start) >= len(_ERROR_FIELD):
            break
    if whole := start.startswith((b"{", b"[", b"<")):
        start = b"event: %s\ndata: %s" % (WHOLE.encode(), start.translate(None, b"\r\n"))
    elif start.startswith(_ERROR_FIELD):
        start = b"event: error\ndata:" + start.removeprefix(_ERROR_FIELD)
    yield start
    async for chunk in chunks:
        yield chunk.translate(None, b"\r\n") if whole else chunk
    yield b"\n\n"  # Some servers close without the blank line that ends their last event.
