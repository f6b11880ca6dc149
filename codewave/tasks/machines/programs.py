"""Starts local programs that cannot outlive the relay, and cannot ask anything on a terminal."""

import asyncio
import contextlib
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping, Sequence

from codewave.base.concurrency import wait_at_most
from codewave.base.text import decode, last_lines, plain
from codewave.errors import TaskError

_MAX_ANSWER_BYTES = 1 << 28
_SECONDS_FOR_LAST_WORDS = 0.5


async def spawn(words: Sequence[str], environment: Mapping[str, str]) -> Process:
    try:
        return await asyncio.create_subprocess_exec(
            *words,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment,
            start_new_session=True,
            limit=_MAX_ANSWER_BYTES,
        )
    except OSError as error:
        raise TaskError(
            f"Cannot start {words[0]}: {error.strerror}.", "Install it on this machine."
        ) from None


async def end(process: Process) -> bytes:
    """With its jump hosts and proxies. Gives its stderr."""
    if process.returncode is None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    if process.stdin:
        process.stdin.close()
    said = b""

    async def hear_out() -> None:
        nonlocal said
        assert process.stderr
        said = await process.stderr.read()
        await process.wait()

    await wait_at_most(_SECONDS_FOR_LAST_WORDS, hear_out())  # A shared connection may still hold its pipes.
    return said


async def run(
    words: Sequence[str], environment: Mapping[str, str], given: bytes = b""
) -> tuple[int, bytes, str]:
    """The exit code, stdout, and the end of stderr."""
    process = await spawn(words, environment)
    try:
        stdout, stderr = await process.communicate(given)
    except BaseException:
        await end(process)
        raise
    return await process.wait(), stdout, last_words(stderr)


def last_words(data: bytes) -> str:
    return " ".join(last_lines(plain(decode(data[-4000:])).strip(), 4, 600).split())
