"""The terminals that an outside agent asks for, as supervised tasks."""

import asyncio
import os
import shlex
from collections.abc import Callable

from acp import schema

from codewave.base.text import decode, plain
from codewave.base.values import dataclass
from codewave.engines.acp.engine import Loan
from codewave.engines.acp.permissions import Permissions
from codewave.errors import TaskError
from codewave.files.disk import locate
from codewave.records import Stopper
from codewave.tasks.command import CommandTask
from codewave.tasks.scope import ShellCommand

MAX_OUTPUT_BYTES = 1_000_000

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass
class _Terminal:
    """One that is `spared` outlasts the turn that is being stopped, even if the agent kills it."""

    task: CommandTask
    limit: int
    tail: str = ""
    spared: bool = False


class Terminals:
    """A command is attached to the turn that started it. If it outlasts that, it is a background task."""

    def __init__(self, loan: Loan, permissions: Permissions, on_output: Callable[[str], None]) -> None:
        self._loan, self._permissions, self._on_output = loan, permissions, on_output
        self._terminals: dict[str, _Terminal] = {}
        self._released: set[str] = set()

    async def create(self, request: schema.CreateTerminalRequest) -> CommandTask:
        # Without arguments, agents send a whole shell line.
        line = shlex.join([request.command, *request.args]) if request.args else request.command
        exports = shlex.join(f"{variable.name}={variable.value}" for variable in request.env or ())
        command = ShellCommand(f"export {exports}; {line}" if exports else line, line if exports else "")
        folder = locate(self._loan.project, request.cwd or ".")
        confinement = await self._permissions.check_command(line, command.text, folder)
        task = self._loan.tasks.start_cleared(command, folder, confinement)
        limit = MAX_OUTPUT_BYTES if request.output_byte_limit is None else request.output_byte_limit
        terminal = self._terminals[task.id] = _Terminal(task, min(limit, MAX_OUTPUT_BYTES))

        def show(tail: str) -> None:
            terminal.tail = tail
            self._on_output(task.id)

        task.on_progress = show
        await task.started()
        return task

    async def output(self, terminal_id: str) -> schema.TerminalOutputResponse:
        terminal = self._find(terminal_id)
        state = terminal.task.state
        try:
            text, truncated = await asyncio.to_thread(_read_end, state.output_path, terminal.limit)
        except OSError:
            text, truncated = state.reason or self.tail(terminal_id), False
        if note := terminal.task.sandbox_note():
            text += f"\n{note}"
        status = None if state.running else schema.TerminalExitStatus(exit_code=_exit_code(terminal.task))
        return schema.TerminalOutputResponse(output=text, truncated=truncated, exit_status=status)

    async def wait(self, terminal_id: str) -> schema.WaitForTerminalExitResponse:
        task = self._find(terminal_id).task
        await task.ended()
        return schema.WaitForTerminalExitResponse(exit_code=_exit_code(task))

    async def kill(self, terminal_id: str) -> None:
        if not (terminal := self._find(terminal_id)).spared:
            terminal.task.stop("model")
            await terminal.task.ended()

    async def release(self, terminal_id: str) -> None:
        await self.kill(terminal_id)
        self._released.add(terminal_id)

    def has(self, terminal_id: str) -> bool:
        return terminal_id in self._terminals

    def is_attached(self, terminal_id: str) -> bool:
        return not self._find(terminal_id).task.background

    def send_to_background(self, terminal_id: str) -> bool:
        return self._terminals[terminal_id].task.release()

    def tail(self, terminal_id: str) -> str:
        if (terminal := self._terminals.get(terminal_id)) is None:
            return ""
        return plain(terminal.task.record.tails.output or terminal.tail).rstrip("\n")

    def whereabouts(self, terminal_id: str) -> str:
        """Empty unless it runs in the background."""
        terminal = self._terminals.get(terminal_id)
        if terminal and terminal.task.background and terminal.task.running:
            return f"task_id: {terminal.task.id}\noutput_path: {terminal.task.state.output_path}"
        return ""

    def detach(self) -> None:
        """What still runs goes on in the background."""
        for task in self._attached():
            task.release()

    def stop(self, by: Stopper) -> None:
        """Stops the attached commands, and spares the others."""
        for terminal in self._terminals.values():
            terminal.spared = terminal.task.background
        for task in self._attached():
            task.stop(by)

    async def stopped(self) -> None:
        for task in self._attached():
            await task.ended()

    def begin_turn(self) -> None:
        for terminal_id in self._released:
            del self._terminals[terminal_id]
        self._released.clear()
        for terminal in self._terminals.values():
            terminal.spared = False

    def forget_ended(self) -> None:
        for task in self._attached():
            if not task.running and task.id in self._loan.tasks.visible():
                self._loan.tasks.forget(task)

    def _attached(self) -> list[CommandTask]:
        return [terminal.task for terminal in self._terminals.values() if not terminal.task.background]

    def _find(self, terminal_id: str) -> _Terminal:
        if terminal_id not in self._terminals or terminal_id in self._released:
            raise TaskError(f"There is no terminal {terminal_id[:80]!r}.")
        return self._terminals[terminal_id]


def _exit_code(task: CommandTask) -> int:
    return 1 if task.state.exit_code is None else task.state.exit_code


def _read_end(path: str, limit: int) -> tuple[str, bool]:
    with open(path, "rb") as log:
        start = log.seek(max(0, log.seek(0, os.SEEK_END) - limit))
        data = log.read(limit)
    return plain(decode(data.lstrip(_CONTINUATION_BYTES) if start else data)), start > 0
