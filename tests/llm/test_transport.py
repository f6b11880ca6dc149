"""Raw servers that answer in each way that HTTP/1.1 allows, and some that it does not."""

import asyncio
import contextlib
import gzip

import httpx2
import pytest

from codewave.llm.transport import DirectTransport

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
ZIPPED = gzip.compress(b"hello", mtime=0)


@contextlib.asynccontextmanager
async def served(response, closes=False):
    """Gives a client, and the list of the connections that the server took."""
    connections = []

    async def answer(reader, writer):
        connections.append(writer)
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(response)
                if closes:
                    return

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with httpx2.AsyncClient(transport=DirectTransport(None), base_url=url) as client:
            yield client, connections


@pytest.mark.parametrize(
    ("response", "closes"),
    [
        (SIZED, False),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n", False),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + SIZED, False),
        (OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ZIPPED), ZIPPED), False),
        (OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello", True),
        (b"HTTP/1.0 200 OK\r\n\r\nhello", True),
        (b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", False),
    ],
)
async def test_a_body_is_whole_and_an_open_connection_is_used_again(response, closes):
    async with served(response, closes) as (client, connections):
        assert [(await client.get("/")).text for _ in range(2)] == ["hello"] * 2
        assert len(connections) == 1 + closes


@pytest.mark.parametrize(
    "response",
    [
        b"",
        SIZED[:-1],
        OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n",
        b"SSH-2.0\r\n",
        OK + b"A: b\r\n" * 99_999,
    ],
    ids=["nothing", "short", "no last chunk", "not HTTP", "endless head"],
)
async def test_what_is_cut_or_no_answer_is_an_error(response):
    async with served(response, closes=True) as (client, _):
        with pytest.raises(httpx2.TransportError):
            await client.get("/")


async def test_a_large_body_arrives_whole():
    body = bytes(range(256)) * 20_000
    async with served(OK + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)) as (client, _):
        assert (await client.get("/")).content == body


async def test_a_key_cannot_add_a_header():
    async with served(SIZED) as (client, connections):
        with pytest.raises(httpx2.LocalProtocolError):
            await client.get("/", headers={"Authorization": "key\r\nHost: other"})
        assert not connections
