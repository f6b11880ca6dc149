"""The app's end of the small server that forks keepers."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable
from typing import TypeVar

from codewave import tasks
from codewave.tasks.keeper.tree import has_died
from codewave.tasks.survivors import kill_with_children, wake

# Isolated and without `site`, so that nothing in the project or the environment is imported.
PYTHON = (sys.executable, "-I", "-S", "-X", "utf8", "-c")
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from codewave.tasks.keeper.server import main; main()"
# By then a trivial command has ended, also in the sandbox, so the fork does not slow it down.
_SECONDS_UNTIL_SPARE = 0.05
_PATIENCE_SECONDS = 0.5

T = TypeVar("T")


class Spawner:
    """Starts the server with the first command, and again if it has died.

    From then on one keeper waits ready, which takes its fork off the next command's time.
    """

    def __init__(self) -> None:
        self._server: tuple[asyncio.subprocess.Process, socket.socket] | None = None
        self._spare: tuple[socket.socket, int] | None = None
        self._making_spare: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()

    async def new_keeper(self) -> socket.socket:
        """A channel to a fresh keeper, which stops its command when the channel closes. Raises OSError."""
        async with self._one_at_a_time:
            channel, _pid = self._take_spare() or await self._fork()
        if not self._making_spare or self._making_spare.done():
            self._making_spare = asyncio.create_task(self._make_spare(), name="fork a spare keeper")
        return channel

    async def close(self) -> None:
        async with self._one_at_a_time:
            if self._making_spare:
                self._making_spare.cancel()
                await asyncio.wait([self._making_spare])
            if spare := self._take_spare():
                await _dismiss(*spare)
            await self._end_server()

    async def _make_spare(self) -> None:
        await asyncio.sleep(_SECONDS_UNTIL_SPARE)
        async with self._one_at_a_time:
            with contextlib.suppress(OSError):  # the next command tries again, and reports it
                self._spare = await self._fork(is_spare=True)

    def _take_spare(self) -> tuple[socket.socket, int] | None:
        if self._spare:
            (spare, pid), self._spare = self._spare, None
            try:
                spare.recv(1)  # A keeper says nothing before its start, so this is its death.
            except BlockingIOError:
                if not has_died(pid):  # A child that it was starting may still hold the channel.
                    wake(pid)
                    return spare, pid
            spare.close()
        return None

    async def _fork(self, *, is_spare: bool = False) -> tuple[socket.socket, int]:
        """The channel, and the id of the keeper at its other end."""
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours).setblocking(False)
            try:
                pid = await self._hand_over(theirs, is_spare)
            except ConnectionError:
                await self._end_server()
                pid = await self._hand_over(theirs, is_spare)
            on_failure.pop_all()
        return ours, pid

    async def _end_server(self) -> None:
        if self._server:
            (process, requests), self._server = self._server, None
            requests.close()
            await _keeping_awake(process, process.wait())

    async def _hand_over(self, channel: socket.socket, is_spare: bool) -> int:
        self._server = self._server or await _start_server()
        process, requests = self._server
        socket.send_fds(requests, [b"s" if is_spare else b"k"], [channel.fileno()])
        # macOS may discard a socket that its sender closes while it is still on its way.
        if not (pid := await _keeping_awake(process, _received(requests))):
            raise ConnectionResetError("the keeper server ended")
        return int(pid)


async def _received(channel: socket.socket) -> bytes:
    return await asyncio.get_running_loop().sock_recv(channel, 32)


async def _keeping_awake(server: asyncio.subprocess.Process, answer: Awaitable[T]) -> T:
    """It may be suspended at any moment, also after it has begun to answer."""
    loop = asyncio.get_running_loop()
    timer: asyncio.Handle

    def wake_again() -> None:
        nonlocal timer
        if server.returncode is None:
            wake(server.pid)
        timer = loop.call_later(_PATIENCE_SECONDS, wake_again)

    timer = loop.call_soon(wake_again)
    try:
        return await answer
    finally:
        timer.cancel()


async def _dismiss(spare: socket.socket, pid: int) -> None:
    with spare, contextlib.suppress(OSError):
        spare.shutdown(socket.SHUT_WR)
        try:
            await asyncio.wait_for(_received(spare), _PATIENCE_SECONDS)
        except TimeoutError:  # The open channel proves that the id is still the keeper's.
            await asyncio.to_thread(kill_with_children, pid)


async def _start_server() -> tuple[asyncio.subprocess.Process, socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = await asyncio.create_subprocess_exec(
            *PYTHON,
            _PROGRAM,
            code_root(),
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
    ours.setblocking(False)
    return process, ours


def code_root() -> str:
    """Where a child finds this very version. A host puts a copy ahead of the installed package."""
    here = next(filter(os.path.exists, tasks.__path__), tasks.__path__[-1])
    return os.path.dirname(os.path.dirname(here))
