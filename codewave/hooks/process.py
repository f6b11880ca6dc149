"""Runs one hook's command, and lets what it started finish."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from codewave.base.text import decode
from codewave.base.values import dataclass
from codewave.tasks.stdio_program import StdioProgram

MAX_OUTPUT_BYTES = 1_000_000

# It prints the exit code. All that the hook starts inherits the spare descriptor, so `cat` outlives them.
_WRAPPER = '{ "$0" -c "$1" 99>&1 >&"$2" 2>&"$3"; echo $?; } | cat'
_READ_BYTES = 1 << 16


@dataclass(frozen=True)
class Exit:
    code: int
    stdout: str
    stderr: str


async def run_command(
    command: str, given: bytes, folder: Path, environment: Mapping[str, str], on_exit: Callable[[Exit], None]
) -> None:
    """Returns once its background processes have ended too. A cancel ends them all."""
    with _Capture.opened() as stdout, _Capture.opened() as stderr:
        ends = (stdout.write_end, stderr.write_end)
        words = ["bash", "-c", _WRAPPER, "bash", command, *map(str, ends)]
        async with StdioProgram.running(words, folder, environment, ends) as program:
            try:
                stdin, status = program.streams
                stdin.write(given)
                stdin.close()
                code = (await status.readline()).strip()
                on_exit(Exit(int(code) if code.isdigit() else -1, stdout.text(), stderr.text()))
                while await status.read(_READ_BYTES):
                    pass
            finally:
                program.kill()


class _Capture:
    """A pipe that keeps the start of what is written to it, and never holds up the writer."""

    def __init__(self) -> None:
        self._read_end, self.write_end = os.pipe()
        self._data = bytearray()
        os.set_blocking(self._read_end, False)

    @classmethod
    @contextlib.contextmanager
    def opened(cls) -> Iterator["_Capture"]:
        capture, loop = cls(), asyncio.get_running_loop()
        loop.add_reader(capture._read_end, capture._read)
        try:
            yield capture
        finally:
            loop.remove_reader(capture._read_end)
            os.close(capture._read_end)
            os.close(capture.write_end)

    def text(self) -> str:
        while len(self._data) < MAX_OUTPUT_BYTES and self._read():
            pass
        return decode(self._data)

    def _read(self) -> bool:
        try:
            data = os.read(self._read_end, _READ_BYTES)
        except BlockingIOError:
            return False
        self._data += data[: MAX_OUTPUT_BYTES - len(self._data)]
        return True
