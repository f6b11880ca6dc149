"""HTTP/1.1 to one server that is reached with no proxy.

The library's own transport parses in Python and hands over each chunk by itself. That was over half of a
fast stream's time, and a tenth of a print run went to importing it.
"""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Callable

import httptools
import httpx2

from codewave.base.patterns import lazy_pattern

_IDLE_SECONDS = 5
_SECONDS_UNTIL_NEXT_ADDRESS = 0.25
_MAX_HEAD_BYTES, _MAX_UNREAD_BYTES = 100_000, 1 << 18
_HEADER = lazy_pattern(rb"[!#-'*+.^-`|~\w-]+: [^\0\r\n]*")


class DirectTransport(httpx2.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._idle: list[_Channel] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        head, timeouts = _head_of(request), request.extensions["timeout"]
        body = await request.aread()
        channel = self._take_idle() or await self._connect(request.url, timeouts["connect"])
        try:
            exchange = channel.send(head, body)
            await channel.until(lambda: exchange.status, timeouts["read"])
        except BaseException:
            channel.close()
            raise
        stream = _Body(channel, exchange, timeouts["read"], self._idle.append)
        return httpx2.Response(exchange.status, headers=exchange.headers, stream=stream)

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take_idle(self) -> "_Channel | None":
        while self._idle:
            if (channel := self._idle.pop()).is_usable:
                return channel
            channel.close()
        return None

    async def _connect(self, url: httpx2.URL, seconds: float) -> "_Channel":
        host, port = url.raw_host.decode(), url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(seconds):
                _, channel = await asyncio.get_running_loop().create_connection(
                    _Channel, host, port, ssl=self._tls, happy_eyeballs_delay=_SECONDS_UNTIL_NEXT_ADDRESS
                )
        except TimeoutError:
            raise httpx2.ConnectTimeout("it did not answer") from None
        except (OSError, ValueError, OverflowError) as error:
            raise httpx2.ConnectError(str(error)) from None
        return channel


def _head_of(request: httpx2.Request) -> bytes:
    headers = [b"%s: %s" % pair for pair in request.headers.raw]
    if not all(map(_HEADER.fullmatch, headers)):
        raise httpx2.LocalProtocolError("A header holds a line break, or has no proper name.")
    return b"\r\n".join(
        [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path), *headers, b"", b""]
    )


class _Exchange:
    """One response, as the parser's callbacks build it. `status` is 0 until its head is whole."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.pieces: list[bytes] = []
        self.is_whole = self.keeps_alive = False
        self.on_body = self.pieces.append
        self.parser = httptools.HttpResponseParser(self)
        # Hand-made servers end lines with a bare line feed.
        self.parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)

    @property
    def ends_with_connection(self) -> bool:
        names = {name.lower() for name, _ in self.headers}
        return bool(self.status) and names.isdisjoint((b"content-length", b"transfer-encoding"))

    def on_message_begin(self) -> None:
        if self.status:
            raise ValueError("a second response")
        self.headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        if (status := self.parser.get_status_code()) >= httpx2.codes.OK:  # Others only announce it.
            self.status, self.keeps_alive = status, self.parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self.is_whole = bool(self.status)


class _Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self._exchange = _Exchange()
        self._arrived = asyncio.Event()
        self._fault: httpx2.TransportError | None = None
        self._unread, self._last_heard = 0, 0.0

    @property
    def is_usable(self) -> bool:
        is_fresh = time.monotonic() - self._last_heard < _IDLE_SECONDS
        is_done = self._exchange.is_whole and self._exchange.keeps_alive
        return is_fresh and is_done and not (self._fault or self._transport.get_write_buffer_size())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread, self._last_heard = self._unread + len(data), time.monotonic()
        try:
            self._exchange.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(httpx2.RemoteProtocolError(str(error)))
        if not self._exchange.status and self._unread > _MAX_HEAD_BYTES:
            self._fail(httpx2.RemoteProtocolError("Its headers have no end."))
        elif self._unread > _MAX_UNREAD_BYTES and self._exchange.pieces:
            self._transport.pause_reading()
        self._arrived.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._exchange.is_whole |= not (error or self._fault) and self._exchange.ends_with_connection
        self._fail(httpx2.ReadError("The server closed the connection."))

    def send(self, head: bytes, body: bytes) -> _Exchange:
        self._exchange = _Exchange()
        self._transport.write(head)
        self._transport.write(body)
        return self._exchange

    async def until(self, condition: Callable[[], object], seconds: float | None) -> None:
        while not condition():
            if self._fault:
                raise self._fault
            self._arrived.clear()
            try:
                async with asyncio.timeout(seconds):
                    await self._arrived.wait()
            except TimeoutError:
                raise httpx2.ReadTimeout("The server sent nothing.") from None

    def take(self) -> bytes:
        data, self._unread = b"".join(self._exchange.pieces), 0
        self._exchange.pieces.clear()
        if not self._fault:
            self._transport.resume_reading()
        return data

    def close(self) -> None:
        self._fail(httpx2.ReadError("The connection is closed."))

    def _fail(self, fault: httpx2.TransportError) -> None:
        if not self._fault:
            self._fault = fault
            self._transport.abort()
        self._arrived.set()


class _Body(httpx2.AsyncByteStream):
    """Each piece is all that has arrived."""

    def __init__(
        self, channel: _Channel, exchange: _Exchange, seconds: float | None, keep: Callable[[_Channel], None]
    ) -> None:
        self._channel, self._exchange, self._seconds, self._keep = channel, exchange, seconds, keep

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange = self._exchange
        while (data := self._channel.take()) or not exchange.is_whole:
            if data:
                yield data
            else:
                await self._channel.until(lambda: exchange.pieces or exchange.is_whole, self._seconds)

    async def aclose(self) -> None:
        self._channel.take()
        if self._channel.is_usable:
            self._keep(self._channel)
        else:
            self._channel.close()
