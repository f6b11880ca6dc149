"""A program that speaks JSON-RPC on its standard streams, and cannot outlive the app."""

import asyncio
import collections
import contextlib
import json
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from codewave.base.concurrency import despite_cancel
from codewave.base.patterns import lazy_pattern
from codewave.base.text import decode, last_lines, plain
from codewave.errors import TaskError
from codewave.tasks.keeper.tether import STARTED
from codewave.tasks.spawner import code_root

MAX_MESSAGE_BYTES = 32_000_000

_TETHER = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from codewave.tasks.keeper.tether import main; main(sys.argv[2:])"
)
_SURROGATE = lazy_pattern(rb"\\u[dD][89a-fA-F]")
_READ_BYTES = 1 << 16
_SECONDS_TO_EXIT = 1.0
_SECONDS_TO_BE_KILLED = 4.0


class StdioProgram:
    """`on_junk` gets the start of the first line on its stdout that is no message. Such lines are skipped."""

    def __init__(self, process: asyncio.subprocess.Process, tether: socket.socket) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.on_junk: Callable[[str], None] | None = None
        self._process, self._tether = process, tether
        self._stdin, self._stdout = process.stdin, process.stdout
        self._lines: collections.deque[bytearray] = collections.deque()
        self._unfinished = bytearray()
        self._reading = asyncio.Lock()
        self._stderr_tail = b""
        self._following = asyncio.create_task(self._follow(process.stderr), name="follow stderr")

    @classmethod
    @contextlib.asynccontextmanager
    async def running(
        cls, command: Sequence[str], folder: Path, environment: Mapping[str, str], passed: Sequence[int] = ()
    ) -> AsyncIterator["StdioProgram"]:
        """On leaving, the program and all that it started are gone. It inherits the descriptors `passed`."""
        ours, theirs = socket.socketpair()
        ours.setblocking(False)

        async def start() -> StdioProgram:
            with theirs:
                program = cls(await _spawn(command, folder, environment, theirs.fileno(), passed), ours)
            stack.push_async_callback(lambda: despite_cancel(program._end()))
            return program

        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(ours)
            # Cancelled halfway, asyncio would kill the tether and leave the program.
            program = await despite_cancel(start())
            if (answer := await asyncio.get_running_loop().sock_recv(ours, 1024)) != STARTED:
                raise _cannot_start(command, decode(answer))
            yield program

    @property
    def streams(self) -> tuple[asyncio.StreamWriter, asyncio.StreamReader]:
        """For a protocol whose messages are not lines."""
        return self._stdin, self._stdout

    def stderr(self) -> str:
        """The end of its stderr, to be added to a message."""
        tail = last_lines(plain(decode(self._stderr_tail)).strip(), 10, 1500)
        return f"\nThe end of its stderr:\n{tail}" if tail else ""

    async def how_it_ended(self) -> str:
        """For when `receive` has given None."""
        if len(self._unfinished) > MAX_MESSAGE_BYTES:
            return "sent a message of more than 32 MB"
        await asyncio.wait([self._following], timeout=_SECONDS_TO_EXIT * 2)
        code = self._process.returncode
        return "closed its stdout" if code is None else f"exited with code {code}"

    async def send(self, message: dict[str, Any]) -> None:
        """Does not wait for the program to read, so that a stuck one holds nothing up."""
        if self._stdin.is_closing():
            raise ConnectionResetError("its stdin is closed")
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        while (line := await self._read_line()) is not None:
            await asyncio.sleep(0)  # a flood must not keep the keyboard waiting
            with contextlib.suppress(ValueError, RecursionError):
                if isinstance(message := _parse(line), dict) and "jsonrpc" in message:
                    return message
            if line.strip() and (tell := self.on_junk):
                self.on_junk = None
                tell(plain(decode(line[:200])).strip())
        return None

    async def close(self) -> None:
        """Asks it to exit."""
        self._stdin.close()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._tether.shutdown(socket.SHUT_WR)

    async def _read_line(self) -> bytearray | None:
        while not self._lines:
            async with self._reading:
                data = await self._stdout.read(_READ_BYTES)
            self._unfinished += data
            if not data or len(self._unfinished) > MAX_MESSAGE_BYTES:
                return None
            if b"\n" in data:
                *lines, self._unfinished = self._unfinished.split(b"\n")
                self._lines += lines
        return self._lines.popleft()

    async def _follow(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(_READ_BYTES):
            self._stderr_tail = (self._stderr_tail + data)[-8192:]
        await self._process.wait()

    async def _end(self) -> None:
        await self.close()
        ending = [self._following, asyncio.create_task(self._drain())]
        await asyncio.wait(ending, timeout=_SECONDS_TO_EXIT)
        self.kill()
        await asyncio.wait(ending, timeout=_SECONDS_TO_BE_KILLED)
        for task in ending:
            task.cancel()
        await asyncio.wait(ending)

    async def _drain(self) -> None:
        async with self._reading:
            while await self._stdout.read(_READ_BYTES):
                pass


def _parse(line: bytearray) -> object:
    content = json.loads(decode(line))
    # JavaScript cuts texts in the middle of a character, and the SDKs would drop the whole message.
    if _SURROGATE.search(line):
        return json.loads(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
    return content


async def _spawn(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], tether: int, passed: Sequence[int]
) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-c", _TETHER, code_root(), str(tether)),
            *command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[tether, *passed],
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise _cannot_start(command, str(error)) from None


def _cannot_start(command: Sequence[str], why: str) -> TaskError:
    return TaskError(f"Cannot start {command[0]}: {why}.", "Install it, or correct the command.")
