"""The socket through which other terminals and programs control a workspace."""

import asyncio
import contextlib
import importlib
import os
import secrets
import socket
import struct
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from codewave.base.concurrency import despite_cancel
from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import SessionError, TaskError
from codewave.events import Approver
from codewave.files.buffers import Buffers
from codewave.host.registry import App, Entry, running_apps
from codewave.host.routes import respond
from codewave.protocol.codec import MAX_LINE_BYTES
from codewave.records import LiveConversation
from codewave.tasks.sockets import socket_folder

# A cancel ends print mode, and whoever asked for it must still get the answer.
_SECONDS_TO_FINISH = 1
_SECONDS_TO_CLOSE, _SECONDS_BETWEEN_LOOKS = 20, 0.05


class ServedWorkspace(Workspace):
    """A failure to serve is added to its `warnings`."""

    def __init__(self, path: str | os.PathLike[str], flags: Mapping[str, Any]) -> None:
        super().__init__(path, flags)
        self._entry: Entry | None = None
        self._listener: asyncio.Server | None = None
        self._mending: asyncio.Task[None] | None = None
        self._clients: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        try:
            await despite_cancel(self._start_serving())
        except (OSError, TaskError) as error:
            self.warnings.append(f"Other terminals cannot control this CodeWave: {error}")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await despite_cancel(self._stop_serving())
        finally:
            await super().__aexit__()

    def list_as(self, conversation: LiveConversation) -> None:
        if self._entry:
            self._entry.list_as(conversation)

    def takes_clients(self) -> bool:
        return False

    async def take_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Gets a connection that has turned to the protocol. Says whether it keeps that."""
        return False

    async def _wire(
        self, resume: str | None, asks: bool | Approver, restores: bool, buffers: Buffers | None
    ) -> Conversation:
        """Waits for a host that is closing that session, and refuses one that is live."""
        deadline = time.monotonic() + self.settings.cancel_timeout + _SECONDS_TO_CLOSE
        while resume and time.monotonic() < deadline:
            lines = [app.conversation for app in await asyncio.to_thread(running_apps, self.folders.state)]
            if not (line := next((line for line in lines if line and line.id == resume), None)):
                break
            if not line.is_closing:  # It may have no screen on which to close it.
                raise SessionError(
                    f"Session {resume} is open in another CodeWave.",
                    f"Join it with codewave attach {resume}, or end it with codewave sessions stop {resume}.",
                )
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        return await super()._wire(resume, asks, restores, buffers)

    async def _start_serving(self) -> None:
        bound = await asyncio.to_thread(self._bind)
        self._listener = await asyncio.start_unix_server(self._accept, sock=bound, limit=MAX_LINE_BYTES)
        self.control_socket = bound.getsockname()
        self._mending = asyncio.create_task(self._stay_listed(), name="keep the app listed")

    async def _stop_serving(self) -> None:
        self.control_socket = ""
        if self._mending:
            self._mending.cancel()
            await asyncio.wait([self._mending])
        if self._entry:
            await asyncio.to_thread(self._entry.remove)
        if self._listener:
            self._listener.close()
        if self._clients:
            await asyncio.wait(self._clients, timeout=_SECONDS_TO_FINISH)
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    async def _stay_listed(self) -> None:
        """The state folder may be deleted. An idle app runs no timer, so it looks as work comes and goes."""
        while self._entry:
            await self.changes.next()
            self._entry.mend()

    def _bind(self) -> socket.socket:
        folders = self.folders
        running_apps(folders.state)  # clears away what killed apps left
        path = str(socket_folder() / f"app-{secrets.token_hex(6)}.sock")
        with contextlib.ExitStack() as on_failure:
            bound = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            bound.bind(path)
            os.chmod(path, 0o600)
            bound.listen()
            on_failure.pop_all()
        self._entry = Entry(folders.state, App(path, str(folders.project), os.getpid()))
        return bound

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(self._serve(reader, writer), name="serve a control client")
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.ExitStack() as closing, contextlib.suppress(ConnectionError):
            closing.callback(writer.close)
            if not _is_owner(writer.get_extra_info("socket")):
                return
            # Most runs never have a client, so they never pay for the HTTP library.
            await asyncio.to_thread(importlib.import_module, "codewave.host.http")
            from codewave.host.http import answer_one

            upgraded = await answer_one(reader, writer, partial(respond, self), self.takes_clients)
            if upgraded and await self.take_client(reader, writer):
                closing.pop_all()


def _is_owner(connection: socket.socket) -> bool:
    """The socket's mode says the same, but someone may have changed that. Only Linux tells."""
    if not hasattr(socket, "SO_PEERCRED"):
        return True
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user in (os.getuid(), 0)
