"""Gives a response's body as server-sent events, whatever type the server declared for it."""

import codecs
from collections.abc import AsyncIterator

import httpx2

WHOLE = "whole"

# Older llama.cpp servers put an error in a field of that name, which no event has.
_ERROR_FIELD = b"error:"


def events_of(response: httpx2.Response, max_size: int) -> httpx2.EventSource:
    """A body that is one JSON document or a web page becomes a single event named `WHOLE`."""
    headers = {"content-type": "text/event-stream"}
    framed = httpx2.Response(200, headers=headers, content=_framed(response), request=response.request)
    return httpx2.EventSource(framed, max_event_size=max_size)


async def _framed(response: httpx2.Response) -> AsyncIterator[bytes]:
    chunks, start = response.aiter_bytes(), b""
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
