"""How Read and Grep open a file, so that both see the same lines, and how they stop on a cancel."""

import asyncio
import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.base.text import decode, plain
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.disk import MAX_FILE_BYTES, open_regular
from codewave.files.replace import flatten
from codewave.files.text import TextFile, marked_encoding, refuse_binary

T = TypeVar("T")
Stopped = Callable[[], bool]

BLOCK_BYTES = 1 << 20
MAX_OUTPUT_CHARACTERS = 50_000
LINE_CUT = "… [line cut]"

_START_BYTES = 8192


@dataclass(frozen=True)
class OpenedText:
    """`stream` gives UTF-8. `original` is the file's bytes, unless it is too large to hold."""

    stream: BinaryIO
    log: bool
    encoding: str = "utf-8"
    original: bytes | None = None
    guessed: bool = False

    def clean(self, data: bytes) -> str:
        """Control characters stay in other files than logs, because an edit has to match them."""
        text = flatten(decode(data))
        return plain(text) if self.log else text


@contextmanager
def open_text(path: Path, unsaved: bytes | None = None, encoding: str = "") -> Iterator[OpenedText]:
    """`unsaved` is an editor's newer content for the file, in UTF-8."""
    log = path.suffix == ".log"
    if unsaved is not None:
        yield _decoded(unsaved, path, log)
        return
    try:
        with open_regular(path) as file:
            # A stray byte in a command's output says nothing about the rest of it.
            if log and path.parent.name == "tasks" and not encoding:
                yield OpenedText(file, log)
                return
            start = file.read(_START_BYTES)
            if not encoding:
                refuse_binary(start, path)
            file.seek(0)
            if len(start) < _START_BYTES:  # To ask for more would set that much memory aside.
                yield _decoded(start, path, log, encoding)
            elif os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES:
                yield _decoded(file.read(MAX_FILE_BYTES), path, log, encoding)
            elif (name := marked_encoding(start) or TextFile.named(encoding or "utf-8").encoding) == "utf-8":
                yield OpenedText(file, log)
            else:
                raise FileError(
                    f"{path} is in {name}, and a file over 20 MB can be read only as UTF-8.",
                    "Convert it with a command such as iconv.",
                )
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _decoded(data: bytes, path: Path, log: bool, encoding: str = "") -> OpenedText:
    file = TextFile.decode(data, path, encoding)
    stream = io.BytesIO(file.text.encode(errors="surrogateescape"))
    return OpenedText(stream, log, file.encoding, data, file.guessed)


async def in_thread(work: Callable[[Stopped], T]) -> T:
    """A cancel tells `work` to stop, and waits until it has."""
    stop = threading.Event()
    running = asyncio.ensure_future(asyncio.to_thread(work, stop.is_set))
    try:
        await asyncio.wait([running])
    except asyncio.CancelledError:
        stop.set()
        await despite_cancel(asyncio.gather(running, return_exceptions=True))
        raise
    return running.result()


def clip(line: str, width: int) -> str:
    return line if len(line) <= width else line[:width] + LINE_CUT
