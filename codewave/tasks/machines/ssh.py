"""The one shared connection to a machine, through the system's client."""

import asyncio
import contextlib
import os
import re
import shlex
import time
from asyncio.subprocess import Process
from collections.abc import Mapping

from codewave.base.patterns import lazy_pattern
from codewave.errors import TaskError
from codewave.tasks.machines import programs
from codewave.tasks.machines.machine import Machine
from codewave.tasks.sockets import socket_folder

# The first value of an option wins, so neither `ssh_options` nor ~/.ssh/config can undo these.
_FIXED = ("BatchMode=yes", "ControlPersist=no", "ClearAllForwardings=yes", "RemoteCommand=none")
_UNLESS_GIVEN = ("ConnectTimeout=15", "ServerAliveInterval=5", "ServerAliveCountMax=3")
# The end of its stdin ends it, so it goes even if the relay is killed.
_TETHERED = 'exec 3<&0; (read _ <&3; kill 0) >/dev/null 2>&1 & exec ssh "$@" 3<&- </dev/null'
_SECONDS_TO_CONNECT, _SECONDS_BETWEEN_LOOKS = 45, 0.01
# Servers lock out a client that keeps failing to log in.
_SECONDS_BETWEEN_LOGINS = 600
_NEEDS_A_PERSON = lazy_pattern(r"Permission denied|Host key verification failed|Too many authentication")


class Unreachable(TaskError):
    """What was asked of the machine may have been done, or not."""


class SharedConnection:
    """It uses one that the person has opened, as for a password, and else opens its own."""

    def __init__(self, machine: Machine, environment: Mapping[str, str]) -> None:
        self._machine, self._environment = machine, {**environment, "SSH_ASKPASS_REQUIRE": "never"}
        self._destination = ("--", machine.ssh or "")
        self._login_path = str(socket_folder() / f"login-{machine.address}")
        self._own_path = str(socket_folder() / f"ssh-{os.urandom(4).hex()}")
        self._path: str | None = None
        self._master: Process | None = None
        self._refusal: tuple[float, Unreachable] | None = None

    @property
    def client(self) -> list[str]:
        """Goes before a host's name. It reads no settings, so it sends no variable and connects nowhere."""
        return _client_of(self._path or self._own_path)

    def try_again_at_once(self) -> None:
        self._refusal = None

    async def open(self) -> None:
        if self._path:
            return
        for path in (self._login_path, await self._persons_path()):
            if path and await self._control(path, "check"):
                self._path = path
                return
        if self._refusal and time.monotonic() < self._refusal[0]:
            raise self._refusal[1].with_traceback(None)
        await self._open_own()

    async def forward(self, verb: str, local: int, host: str, port: int) -> bool:
        """`verb` is `forward` or `cancel`."""
        return await self._control(self._path or "", verb, "-L", f"127.0.0.1:{local}:[{host}]:{port}")

    async def close(self) -> None:
        master, self._master, self._path = self._master, None, None
        if master:
            await programs.end(master)
            with contextlib.suppress(OSError):
                os.unlink(self._own_path)

    async def _control(self, path: str, verb: str, *more: str) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(5):
                words = [*_client_of(path), "-O", verb, *more, "machine"]
                return os.path.exists(path) and not (await programs.run(words, self._environment))[0]  # noqa: ASYNC240
        return False

    async def _persons_path(self) -> str | None:
        words = ["ssh", "-G", *self._machine.ssh_options, *self._destination]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                found = re.search(
                    rb"(?m)^controlpath (.+)$", (await programs.run(words, self._environment))[1]
                )
                return os.fsdecode(found[1]) if found else None
        return None

    async def _open_own(self) -> None:
        options = [*_options(_FIXED), *self._machine.ssh_options, *_options(_UNLESS_GIVEN)]
        words = ["-N", *_options(["ControlMaster=yes"]), *options, "-S", _literal(self._own_path)]
        master = self._master = await programs.spawn(
            ["sh", "-c", _TETHERED, "sh", *words, *self._destination], self._environment
        )
        deadline = time.monotonic() + _SECONDS_TO_CONNECT
        while master.returncode is None and time.monotonic() < deadline:
            if os.path.exists(self._own_path):  # noqa: ASYNC240 - ssh gives no other sign
                self._path = self._own_path
                return
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        assert master.stdin and master.stderr
        master.stdin.close()
        said = programs.last_words(await master.stderr.read()) or "it did not answer."
        await self.close()
        cause = f"Cannot reach {self._machine.name}: {said}"
        login = ["ssh", "-fNM", "-S", _literal(self._login_path), *self._machine.ssh_options]
        once = shlex.join([*login, "-o", "ControlPersist=12h", self._machine.ssh or ""])
        error = Unreachable(
            cause, f"If it needs a password, a code or a new host key, log in once with: {once}"
        )
        if _NEEDS_A_PERSON.search(said):
            self._refusal = (time.monotonic() + _SECONDS_BETWEEN_LOGINS, error)
        raise error


def _client_of(path: str) -> list[str]:
    return ["ssh", "-F", os.devnull, "-T", "-S", _literal(path), *_options(["ProxyCommand=false"])]


def _options(settings: tuple[str, ...] | list[str]) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def _literal(path: str) -> str:
    return path.replace("%", "%%")
