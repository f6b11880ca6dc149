"""A connection to a keeper."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncIterator
from typing import Any

# The longest message holds a shell's whole environment.
_MAX_MESSAGE_BYTES = 1 << 26


class KeeperConnection:
    """Orders may be sent before it is connected; they wait, in order."""

    def __init__(self) -> None:
        self._unsent: list[bytes] = []
        self._reader: asyncio.StreamReader | None = None
        self._writer: asyncio.StreamWriter | None = None

    @property
    def connected(self) -> bool:
        return self._writer is not None and not self._writer.is_closing()

    @property
    def has_ended(self) -> bool:
        return not self.connected or self._reader is None or self._reader.at_eof()

    async def connect(self, keeper: socket.socket | str) -> None:
        """Takes a keeper's channel, or the path of its socket. Raises OSError."""
        if isinstance(keeper, str):
            self._reader, self._writer = await asyncio.open_unix_connection(keeper, limit=_MAX_MESSAGE_BYTES)
        else:
            self._reader, self._writer = await asyncio.open_unix_connection(
                sock=keeper, limit=_MAX_MESSAGE_BYTES
            )
        self._writer.write(b"".join(self._unsent))
        self._unsent.clear()

    def send(self, do: str, **fields: object) -> None:
        line = _line(do, fields)
        if self._writer is None:
            self._unsent.append(line)
        elif self.connected:
            self._writer.write(line)

    def begin_with(self, do: str, **fields: object) -> None:
        """Goes ahead of the orders that wait for the connection."""
        self._unsent.insert(0, _line(do, fields))

    async def messages(self) -> AsyncIterator[dict[str, Any]]:
        """Ends when the keeper is gone."""
        with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            while self._reader:
                yield json.loads(await self._reader.readuntil())

    async def close(self) -> None:
        writer, self._writer, self._reader = self._writer, None, None
        if writer:
            if writer.transport.get_write_buffer_size():  # a keeper that hangs would never take it
                writer.transport.abort()
            writer.close()
            with contextlib.suppress(OSError):
                await writer.wait_closed()


def _line(do: str, fields: dict[str, object]) -> bytes:
    return json.dumps({"do": do, **fields}).encode() + b"\n"
