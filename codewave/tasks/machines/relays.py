"""Reaches the relay of a task, and starts one if none runs."""

import asyncio
import contextlib
import json
import subprocess
from collections.abc import Callable, Mapping

from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.machines.machine import digest
from codewave.tasks.sockets import socket_folder
from codewave.tasks.spawner import PYTHON, code_root
from codewave.tasks.store import TaskRecord

_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from codewave.tasks.machines.relay import main; main(*sys.argv[2:])"
)
_TRIES, _SECONDS_BETWEEN_TRIES = 30, 0.1


class Relays:
    """It keeps each relay that it has reached from ending, and so the machine's connection warm."""

    def __init__(self, environment: Callable[[], Mapping[str, str]]) -> None:
        self._environment = environment
        self._keeping: dict[str, KeeperConnection] = {}
        self._one_at_a_time = asyncio.Lock()

    async def connect(self, link: KeeperConnection, record: TaskRecord) -> None:
        """Raises OSError or a `TaskError`."""
        assert record.remote
        machine = record.remote.machine
        path = str(socket_folder() / f"relay-{digest(record.task.session_id, machine)}")
        async with self._one_at_a_time:
            if not await self._is_up(path):
                await self._start(path, machine)
            await link.connect(path)

    async def close(self) -> None:
        for keeping in self._keeping.values():
            await keeping.close()

    async def _is_up(self, path: str) -> bool:
        if (keeping := self._keeping.get(path)) and not keeping.has_ended:
            return True
        await (keeping or KeeperConnection()).close()
        with contextlib.suppress(OSError):
            await (keeping := KeeperConnection()).connect(path)
            self._keeping[path] = keeping
            return True
        return False

    async def _start(self, path: str, machine: Mapping[str, object]) -> None:
        for _ in range(_TRIES):  # One that is just ending still has the lock.
            starter = await asyncio.create_subprocess_exec(
                *(*PYTHON, _PROGRAM, code_root(), path, json.dumps(machine)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=self._environment(),
                start_new_session=True,
            )
            code = await starter.wait()
            if await self._is_up(path):
                return
            if code:
                break
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        raise OSError("its relay process did not start")
