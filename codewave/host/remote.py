"""The client of a conversation that another process holds."""

import asyncio
import contextlib
import itertools
import json
from typing import Any, Self, TypeVar, cast

from codewave.errors import SessionError
from codewave.events import Disconnected, Event, Listener, Resynced
from codewave.protocol import codec
from codewave.protocol.requests import Request
from codewave.protocol.snapshot import Activity, Snapshot

T = TypeVar("T")

PATIENCE_SECONDS = 5

_LONG_LINE_BYTES = 1 << 19


class HostGone(SessionError):
    def __init__(self) -> None:
        super().__init__("This conversation's process has ended.", "Resume it to go on.")


class RemoteClient:
    """A request raises once the host has given no sign of life for twice `PATIENCE_SECONDS`."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        snapshot: Snapshot,
        listener: Listener,
    ) -> None:
        self.snapshot = snapshot
        self._reader, self._writer, self._listener = reader, writer, listener
        self._numbers, self._lines_read = itertools.count(1), 0
        self._answers: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self.reading = asyncio.create_task(self._read(), name="hear a host")

    @classmethod
    async def after_greeting(
        cls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener: Listener
    ) -> Self:
        with contextlib.ExitStack() as closing, contextlib.suppress(ConnectionError):
            closing.callback(writer.close)
            if (line := await reader.readline()).endswith(b"\n"):
                codec.raise_if_refusal(fields := await asyncio.to_thread(json.loads, line))
                snapshot = await asyncio.to_thread(codec.load, fields)
                closing.pop_all()
                return cls(reader, writer, snapshot, listener)
        raise HostGone

    async def request(self, request: Request[T]) -> T:
        if self._writer.is_closing():
            raise HostGone
        answer = self._answers[number := next(self._numbers)] = asyncio.get_running_loop().create_future()
        self._writer.write(f"{codec.encode(request, number=number)}\n".encode())
        try:
            asked_at = None
            while not (await asyncio.wait([answer], timeout=PATIENCE_SECONDS))[0]:
                if asked_at == self._lines_read:
                    cause = "This conversation's process does not answer. It may yet do what you asked."
                    raise SessionError(
                        cause, "If it is suspended, wake it; `codewave sessions list --json` has its pid."
                    )
                asked_at = self._lines_read
                self._writer.write(b"\n")
        finally:
            del self._answers[number]
        if (fields := answer.result()) is None:
            raise HostGone
        return cast(T, codec.load_answer(request, fields))

    def detach(self) -> None:
        self._listener = lambda _event: None
        self._writer.close()

    async def _read(self) -> None:
        try:
            with contextlib.suppress(ConnectionError, ValueError):
                while (line := await self._reader.readline()).endswith(b"\n"):
                    self._lines_read += 1
                    if len(line) > _LONG_LINE_BYTES:
                        self._take(await asyncio.to_thread(_parse, line))
                    elif line != b"\n":
                        self._take(_parse(line))
        finally:
            self._writer.close()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_result(None)
        self._tell(Disconnected())

    def _take(self, message: dict[str, Any] | Activity | Snapshot | Event) -> None:
        if isinstance(message, dict):
            if answer := self._answers.get(message["number"]):
                answer.set_result(message)
        elif isinstance(message, Activity):
            self.snapshot.activity = message
        elif isinstance(message, Snapshot):
            self.snapshot = message
            self._tell(Resynced())
        else:
            self.snapshot.apply(message)
            self._tell(message)

    def _tell(self, event: Event) -> None:
        try:
            self._listener(event)
        except Exception as error:  # noqa: BLE001 - the snapshot must stay whole for what follows
            asyncio.get_running_loop().call_exception_handler(
                {"message": "A listener failed", "exception": error}
            )


def _parse(line: bytes) -> Any:
    """An answer stays as its fields, since only its request tells its type."""
    fields = json.loads(line)
    return codec.load(fields) if "type" in fields else fields
