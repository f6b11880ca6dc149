"""Reads what was piped into print mode."""

import asyncio
import contextlib
import os
import select
import stat
import time
from collections.abc import Callable
from pathlib import Path

from codewave.errors import UsageError
from codewave.files.text import TextFile, marked_encoding, printable

MAX_BYTES = 10_000_000
PATIENCE_SECONDS = 2

# Short waits in a thread keep the read cancellable, and work for files as well as pipes.
_SLICE_SECONDS = 0.1


async def read_piped(*, optional: bool, warn: Callable[[str], None]) -> str:
    """All of stdin, unless it is a terminal, or is `optional`, in no pipeline, and silent at first."""
    data, deadline = bytearray(), time.monotonic() + PATIENCE_SECONDS
    while not os.isatty(0) and (piece := await asyncio.to_thread(_next_piece)) != b"":
        data += piece or b""
        if len(data) > MAX_BYTES:
            raise UsageError(
                "The piped input is larger than 10 MB.", "Save it to a file, and name that instead."
            )
        if optional and not data and time.monotonic() > deadline:
            if await asyncio.to_thread(_is_in_pipeline):
                optional = False
                continue
            warn(
                f"Nothing came on stdin within {PATIENCE_SECONDS} s; going on. To skip this wait: </dev/null"
            )
            break
    if marked_encoding(bytes(data[:4])) in (None, "utf-8"):
        data = data.replace(b"\0", b"\n")  # As `find -print0` separates names.
    piped = await asyncio.to_thread(TextFile.decode, bytes(data), Path("stdin"))
    if piped.guessed:
        warn(f"The piped input is not UTF-8, and was read as {piped.encoding}. If that is wrong, convert it.")
    return printable(piped.text).replace("\r\n", "\n")


def _is_in_pipeline() -> bool:
    """Whether a sibling writes to stdin, as in `make test | codewave -p`. Only Linux tells."""
    import psutil

    with contextlib.suppress(psutil.Error):
        for sibling in psutil.Process(os.getppid()).children():
            with contextlib.suppress(OSError):
                output = os.stat(f"/proc/{sibling.pid}/fd/1")
                if stat.S_ISFIFO(output.st_mode) and os.path.samestat(output, os.fstat(0)):
                    return True
    return False


def _next_piece() -> bytes | None:
    """None if nothing has come yet; empty at the end."""
    try:
        return os.read(0, 1 << 20) if select.select([0], [], [], _SLICE_SECONDS)[0] else None
    except OSError:
        return b""
