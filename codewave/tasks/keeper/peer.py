"""One connection to a keeper: JSON objects, one to a line, in both directions."""

import contextlib
import json
import socket
from collections.abc import Callable
from typing import Any

from codewave.tasks.keeper.loop import Loop, Outbox

Message = dict[str, Any]


class Peer:
    def __init__(
        self,
        loop: Loop,
        connection: socket.socket,
        on_message: "Callable[[Peer, Message], None]",
        on_close: "Callable[[Peer], None]",
    ) -> None:
        self._loop, self._connection = loop, connection
        self._on_message, self._on_close = on_message, on_close
        self._received = bytearray()
        self._outbox = Outbox(loop, connection.fileno(), self._read)
        connection.setblocking(False)
        loop.watch(connection.fileno(), self._read)

    @property
    def behind(self) -> bool:
        return bool(self._outbox.waiting)

    def send(self, message: Message) -> None:
        self._outbox.put(json.dumps(message).encode() + b"\n")

    def say_last_words(self) -> None:
        """Briefly: a suspended app finds the end in the record instead."""
        with contextlib.suppress(OSError):
            self._connection.settimeout(2)
            self._connection.sendall(self._outbox.waiting)

    def _read(self) -> None:
        try:
            data = self._connection.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._loop.forget(self._connection.fileno())
            self._connection.close()
            self._on_close(self)
            return
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                if self._loop.running:
                    self._on_message(self, json.loads(line))
