"""Ends a host: by asking, and with signals where it speaks another protocol or does not answer."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from codewave.base.locks import is_held
from codewave.errors import CodeWaveError, SessionError
from codewave.host.registry import App, entry_stem

_SECONDS_TO_ANSWER, _SECONDS_TO_CLOSE, _SECONDS_BETWEEN_LOOKS = 2, 5, 0.02


async def stop_host(state: Path, app: App, ask: Callable[[], Awaitable[None]], cancel_timeout: float) -> None:
    """Returns once it has exited. Its keepers stop the commands of one that had to be killed."""
    stem = entry_stem(state, app)
    # Found while it holds its lock: it leaves the registry before it has closed its session.
    process = await asyncio.to_thread(_holder, app.pid, f"{stem}.lock")

    async def has_exited(patience: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while _lives(process) if process else is_held(stem):  # noqa: ASYNC110 - it is not our child
                    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                return True
        return False

    def send(*numbers: signal.Signals) -> None:
        with contextlib.suppress(psutil.Error):
            for number in numbers if process else ():
                process.send_signal(number)  # type: ignore[union-attr]

    send(signal.SIGCONT)
    try:
        await asyncio.wait_for(ask(), _SECONDS_TO_ANSWER)
    except (CodeWaveError, TimeoutError):
        send(signal.SIGTERM)
    if not await has_exited(cancel_timeout + _SECONDS_TO_CLOSE):
        send(signal.SIGKILL)
        if not await has_exited(_SECONDS_TO_CLOSE):
            raise SessionError(f"{app} does not end.", "If it runs in another container, stop it there.")


def _holder(pid: int, lock: str) -> psutil.Process | None:
    """In a home that containers or machines share, an entry's pid may be a stranger's here."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if os.path.realpath(lock) in (file.path for file in process.open_files()):
            return process
    return None


def _lives(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
