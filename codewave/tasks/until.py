"""Waits for a line in a task's output, counting the output from before the wait."""

import asyncio
import contextlib

from codewave.errors import TaskError
from codewave.files.logs import changes_of
from codewave.tasks.keeper.watch import SECONDS_FOR_A_MATCH, SLOW_LINES_ALLOWED, Lines
from codewave.tasks.log import LogReader
from codewave.tasks.store import Tails
from codewave.tasks.task import Task

_RECHECK_SECONDS = 0.15


class _Search:
    def __init__(self, task: Task, pattern: str) -> None:
        import regex

        self._pattern = regex.compile(pattern)
        self._log = LogReader(task.state.output_path, task.record.log_limit)
        self._lines = Lines()
        self._slow_lines = 0
        self._earlier_end = 0
        with contextlib.suppress(OSError):
            self._earlier_end = self._log.end()

    @property
    def has_seen_earlier_output(self) -> bool:
        return self._log.position >= self._earlier_end

    def in_next_piece(self) -> tuple[bool, str | None]:
        """Whether the log had more, and a matching line in it."""
        data = self._log.read()
        return bool(data), self.among(self._lines.feed(data))

    def in_unfinished_line(self) -> str | None:
        return self.among(self._lines.unfinished())

    def among(self, lines: list[str]) -> str | None:
        for line in lines:
            try:
                if self._pattern.search(line, timeout=SECONDS_FOR_A_MATCH, concurrent=len(line) > 20):
                    return line
            except TimeoutError:
                self._slow_lines += 1
                if self._slow_lines == SLOW_LINES_ALLOWED:
                    raise TaskError(
                        "The until pattern takes too long on this output.", "Simplify it."
                    ) from None
        return None


async def matching_line(task: Task, pattern: str, over: asyncio.Event) -> str | None:
    """The first matching line. Once `over` is set it takes a last look, and gives None if there is none."""
    search = await asyncio.to_thread(_Search, task, pattern)

    async def look(settled: bool) -> str | None:
        try:
            more = True
            # A task may write faster than it is searched.
            while more and not (over.is_set() and task.running and search.has_seen_earlier_output):
                more, line = await asyncio.to_thread(search.in_next_piece)
                if line is not None:
                    return line
            return await asyncio.to_thread(search.in_unfinished_line) if settled else None
        except OSError:
            return await in_memory(await task.tails())

    async def in_memory(tails: Tails) -> str | None:
        lines = Lines()
        return await asyncio.to_thread(search.among, lines.feed(tails.output.encode()) + lines.unfinished())

    if (line := await look(settled=False)) is not None:
        return line
    async with contextlib.aclosing(changes_of(task.state.output_path, over, _RECHECK_SECONDS)) as changes:
        async for _ in changes:
            if (line := await look(settled=True)) is not None:
                return line
    if (line := await look(settled=True)) is None and (tails := await task.tails()).unlogged:
        return await in_memory(tails)
    return line
