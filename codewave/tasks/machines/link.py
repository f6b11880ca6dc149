"""Calls the functions of `remote.bash` on a machine, in shells that stay open."""

import asyncio
import os
import shlex
from asyncio.subprocess import Process
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from codewave.tasks.machines import programs
from codewave.tasks.machines.machine import Machine
from codewave.tasks.machines.ssh import SharedConnection, Unreachable

# Each has a shell of its own, so that a slow scheduler or a large copy holds up no log.
Lane = Literal["jobs", "slurm", "sync"]

_FUNCTIONS = Path(__file__).with_name("remote.bash").read_bytes()
# Any login shell can read this.
_SHELL = ("bash", "--noprofile", "--norc", "-s")
_SECONDS: dict[Lane, float] = {"jobs": 60, "slurm": 180, "sync": 1800}
# Slurm hands the submitter's variables to the job.
_PASSED_ON = ("PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER")


class Answer(NamedTuple):
    code: int
    data: bytes

    @property
    def lines(self) -> list[str]:
        return self.data.decode(errors="replace").splitlines()

    @property
    def words(self) -> str:
        return programs.last_words(self.data)


class Link:
    """`epoch` counts the connections that were lost."""

    def __init__(self, machine: Machine, environment: Mapping[str, str]) -> None:
        self.machine, self.epoch = machine, 0
        self.ssh = SharedConnection(machine, environment) if machine.ssh else None
        self.environment = {name: environment[name] for name in _PASSED_ON if name in environment}
        self._shells: dict[Lane, Process] = {}
        self._turns: dict[Lane, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._connecting = asyncio.Lock()

    async def ask(self, lane: Lane, function: str, *arguments: object) -> Answer:
        """Raises `Unreachable`. The answer has the function's stdout and stderr."""
        async with self._turns[lane]:
            shell, epoch = self._shells.get(lane) or await self._open(lane), self.epoch
            try:
                return await _call(shell, _SECONDS[lane], function, *arguments)
            except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                async with self._connecting:
                    if self.epoch == epoch:
                        await self.close()
                raise Unreachable(f"The connection to {self.machine.name} was lost.") from None
            except asyncio.CancelledError:  # Its answer would be taken for the next one's.
                await programs.end(self._shells.pop(lane, shell))
                raise

    async def close(self) -> None:
        shells, self._shells = self._shells, {}
        self.epoch += 1
        for shell in shells.values():
            await programs.end(shell)
        if self.ssh:
            await self.ssh.close()

    async def _open(self, lane: Lane) -> Process:
        async with self._connecting:
            if self.ssh:
                await self.ssh.open()
            words = [*self.ssh.client, "machine", *_SHELL] if self.ssh else _SHELL
            shell = await programs.spawn(words, self.environment)
            assert shell.stdin and shell.stderr
            shell.stdin.write(b"exec 2>/dev/null\n" + _FUNCTIONS)
            try:
                await _call(shell, _SECONDS["jobs"], "true")  # It passes over what start-up files print.
            except (OSError, asyncio.IncompleteReadError):
                said = programs.last_words(await programs.end(shell))
                await self.close()
                cause = f"Cannot start bash on {self.machine.name}: {said or 'it did not answer.'}"
                raise Unreachable(cause, "It needs bash there, and a login that asks nothing.") from None
            except asyncio.CancelledError:
                await programs.end(shell)
                raise
            self._shells[lane] = shell
            return shell


async def _call(shell: Process, seconds: float, function: str, *arguments: object) -> Answer:
    """A `TimeoutError` is an `OSError`. Bash runs nothing of a line that was cut off within its braces."""
    assert shell.stdin and shell.stdout
    mark = os.urandom(16).hex()
    shell.stdin.write(os.fsencode(f"{{ {shlex.join(['answer', mark, function, *map(str, arguments)])}; }}\n"))
    async with asyncio.timeout(seconds):
        data = await shell.stdout.readuntil(ending := f"\n{mark} ".encode())
        return Answer(int(await shell.stdout.readuntil()), data.removesuffix(ending))
