import asyncio
import contextlib
import json
import re

import pytest

from codewave.errors import ModelError

TEXT = json.dumps({"choices": [{"delta": {"content": "Hi"}}]})
STOP = json.dumps({"choices": [{"delta": {}, "finish_reason": "stop"}]})
WHOLE = json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, indent=2)
EVENTS = f"data: {TEXT}\n\ndata: {STOP}\n\n"


@contextlib.asynccontextmanager
async def answering(content_type, body):
    """The address of a server that sends `body`, its first bytes one at a time."""

    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        writer.write(f"HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n".encode())
        writer.write(b"connection: close\r\ntransfer-encoding: chunked\r\n\r\n")
        data = body.encode()
        for chunk in (*(bytes([byte]) for byte in data[:10]), data[10:], b""):
            writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", EVENTS),
        ("application/json", f"\n\n{WHOLE}"),
        ("text/event-stream", f"data: {json.dumps(json.loads(WHOLE))}\n\n"),
        ("text/event-stream", f"\ufeff{EVENTS}"),
        ("text/event-stream", EVENTS.replace("\n", "\r\n")),
        ("text/event-stream", EVENTS.rstrip()),
        ("text/event-stream", f": wait\n\ndata: null\n\ndata:  \n\n{EVENTS}data: junk\n\n"),
    ],
)
async def test_a_whole_reply_counts_however_it_is_framed(connect, content_type, body):
    async with answering(content_type, body) as url:
        client = connect(base_url=url)
        assert ((await client.ask()).text, client.shown, client.retries) == ("Hi", "Hi", [])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"error": {"message": "It exceeds the available context size"}}', "too long"),
        ('error: {"code": 400, "message": "No grammar"}\n\n', "refused the request (No grammar)"),
        ('{"detail": "Wrong door"}', "Wrong door"),
        ("<!doctype html>\n<p>Log in</p>", "did not answer with a reply. Check the base URL."),
    ],
)
async def test_a_failure_in_place_of_the_stream_is_told_at_once(connect, body, words):
    async with answering("text/event-stream", body) as url:
        client = connect(base_url=url)
        with pytest.raises(ModelError, match=re.escape(words)):
            await client.ask()
    assert client.retries == []
