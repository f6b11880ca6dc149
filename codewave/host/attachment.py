"""A host's end of one client's connection: a snapshot, then events and answers, as lines of JSON."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any

from codewave import events
from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.protocol import codec
from codewave.protocol.client import Client
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Activity

_MAX_UNREAD_CHARACTERS, _CHARACTERS_OF_AN_EVENT = 250_000, 250
_SECONDS_FOR_LAST_WORDS = 2
_STREAMED = (events.TextDelta, events.ReasoningDelta, events.CallProgress)
_HISTORIES = (events.Recalled, events.WentBack)


@dataclass(eq=False)
class Attachment:
    """A client that stops reading loses its events, and gets a fresh snapshot once it reads again.

    Its snapshots have only about so many `recent` records, until it recalls the others.
    """

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    is_screen: bool
    recent: int | None
    connect: Callable[[events.Listener], Client]

    def __post_init__(self) -> None:
        self.client = self.connect(self._hear)
        self._unsent: list[events.Event | Activity | str] = []
        self._unread = self._left_out = 0
        self._is_following = self._needs_snapshot = True
        self._is_blocked = self._is_ending = False
        self._due = asyncio.Event()
        self._due.set()
        self._sending = asyncio.create_task(self._send(), name="send to a client")

    async def requests(self) -> AsyncIterator[tuple[int, Request[Any]]]:
        """Each with its number, until the client goes or says something that is no request."""
        with contextlib.suppress(ConnectionError, ValueError, LookupError, TypeError, RecursionError):
            while (line := await self.reader.readline()).endswith(b"\n"):
                if not line.strip():
                    self._queue("")  # It asks for a sign of life.
                elif isinstance(request := codec.load(fields := json.loads(line)), Request):
                    yield fields["number"], request

    async def answer(self, number: int, request: Request[Any], work: Awaitable[object]) -> None:
        try:
            self._queue(codec.encode_answer(number, request, await work))
        except CodeWaveError as error:
            self._queue(codec.encode_refusal(number, error))
        except Exception as error:  # noqa: BLE001 - a bug in one request must not end the conversation
            self._queue(codec.encode_refusal(number, CodeWaveError(f"CodeWave failed: {error!r}.")))

    def follow(self, streams: bool) -> None:
        if streams and not self._is_following:
            self._queue(self.client.snapshot.activity.copy())
        self._is_following = streams

    def recall(self) -> None:
        if self._left_out and not self._needs_snapshot:
            self._queue(events.Recalled(tuple(self.client.snapshot.records[: self._left_out])))
        self.recent, self._left_out = None, 0

    def tell(self, event: events.Event) -> None:
        """An event for this client alone."""
        self._queue(event)

    async def close(self) -> None:
        self.client.detach()
        self._is_ending = True
        self._due.set()
        if (await asyncio.wait([self._sending], timeout=_SECONDS_FOR_LAST_WORDS))[1]:
            self.writer.transport.abort()
            await asyncio.wait([self._sending])

    def _hear(self, event: events.Event) -> None:
        is_streamed = isinstance(event, _STREAMED) or (
            isinstance(event, events.CommandProgress) and event.output and event.task.running
        )
        if self._needs_snapshot or (is_streamed and not self._is_following):
            return
        if isinstance(event, events.WentBack) and self._left_out:
            event, self._left_out = events.WentBack(0, tuple(self.client.snapshot.records)), 0
        match self._unsent[-1:], event:
            case [events.TextDelta(before)], events.TextDelta(text) if len(before) < 1 << 16:
                self._unsent[-1] = events.TextDelta(before + text)
            case _:
                self._queue(event)
        self._unread += len(event.text) if isinstance(event, _STREAMED) else _CHARACTERS_OF_AN_EVENT
        if self._is_blocked and self._unread > _MAX_UNREAD_CHARACTERS:
            self._needs_snapshot, self._unsent = (
                True,
                [line for line in self._unsent if isinstance(line, str)],
            )

    def _queue(self, message: events.Event | Activity | str) -> None:
        self._unsent.append(message)
        self._due.set()

    async def _send(self) -> None:
        with contextlib.suppress(ConnectionError), contextlib.closing(self.writer):
            while not self._is_ending or self._unsent:
                await self._due.wait()
                if not self._is_ending:
                    self._due.clear()
                if self._needs_snapshot:
                    self._needs_snapshot, self._unsent = (
                        False,
                        [m for m in self._unsent if isinstance(m, str)],
                    )
                    snapshot = self.client.snapshot.copy(self.recent)
                    self._left_out = snapshot.left_out
                    self.writer.write(await asyncio.to_thread(_lines, [snapshot]))
                batch, self._unsent, self._unread = self._unsent, [], 0
                is_long = any(isinstance(message, _HISTORIES) for message in batch)
                self.writer.write(await asyncio.to_thread(_lines, batch) if is_long else _lines(batch))
                self._is_blocked = True
                await self.writer.drain()
                self._is_blocked = False
            self.writer.close()
            await self.writer.wait_closed()


def _lines(messages: Iterable[codec.Message | str]) -> bytes:
    return "".join(f"{m if isinstance(m, str) else codec.encode(m)}\n" for m in messages).encode()
