"""Reads what was piped into print mode."""

import asyncio
import os
import select
import time
from collections.abc import Callable

from codewave.errors import UsageError

MAX_BYTES = 10_000_000
PATIENCE_SECONDS = 2

# Short waits in a thread keep the read cancellable, and work for files as well as pipes.
_SLICE_SECONDS = 0.1


async def read_piped(*, optional: bool, warn: Callable[[str], None]) -> str:
    """All of stdin, unless it is a terminal, or is `optional` and says nothing at first."""
    data, deadline = bytearray(), time.monotonic() + PATIENCE_SECONDS
    while not os.isatty(0) and (piece := await asyncio.to_thread(_next_piece)) != b"":
        data += piece or b""
        if len(data) > MAX_BYTES:
            raise UsageError(
                "The piped input is larger than 10 MB.", "Save it to a file, and name that instead."
            )
        if optional and not data and time.monotonic() > deadline:
            warn(
                f"Nothing came on stdin within {PATIENCE_SECONDS} s; going on. To skip this wait: </dev/null"
            )
            break
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _next_piece() -> bytes | None:
    """None if nothing has come yet; empty at the end."""
    try:
        return os.read(0, 1 << 20) if select.select([0], [], [], _SLICE_SECONDS)[0] else None
    except OSError:
        return b""
