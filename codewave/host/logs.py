"""Copies a task's log to stdout."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from codewave.base.locks import is_held
from codewave.base.patterns import lazy_pattern
from codewave.base.text import plain
from codewave.errors import TaskError
from codewave.files.logs import watching
from codewave.host.source import FolderTasks
from codewave.tasks.log import LogReader
from codewave.tasks.store import TaskRecord

_SECONDS_BETWEEN_LOOKS = 0.25
_MAX_SEQUENCE_CHARACTERS = 4096
_HARMLESS = lazy_pattern(r"(\x1b\[[0-9;:]*m|\r)")
_UNFINISHED = lazy_pattern(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")


class ColoursOnly:
    """Drops all that could move the cursor off its line or command a terminal, however the pieces are cut."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held_back = ""

    def feed(self, data: bytes) -> str:
        text = self._held_back + self._decoder.decode(data)
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _MAX_SEQUENCE_CHARACTERS))
        self._held_back = unfinished[0] if unfinished else ""
        parts = _HARMLESS.split(text.removesuffix(self._held_back))
        return "".join(part if index % 2 else plain(part) for index, part in enumerate(parts))


class _Stdout:
    """A pipe or a file gets the bytes as they are."""

    def __init__(self) -> None:
        self._filter = ColoursOnly() if sys.stdout.isatty() else None

    def write(self, pieces: Iterable[bytes]) -> None:
        try:
            for data in pieces:
                sys.stdout.buffer.write(self._filter.feed(data).encode() if self._filter else data)
                sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise TaskError(f"Cannot write the output: {error.strerror}.", "Send it elsewhere.") from None

    def close(self) -> None:
        if self._filter:
            sys.stdout.write("\x1b[0m")


class _LogUnreadable(TaskError):
    pass


async def print_log(source: FolderTasks, record: TaskRecord, follow: bool) -> None:
    path, stdout = Path(record.task.output_path), _Stdout()
    reader = LogReader(path, record.log_limit)
    try:
        stdout.write(_pieces(path, reader))
        if follow and record.task.running:
            await source.check_holder(record)
            async with watching(path, _SECONDS_BETWEEN_LOOKS) as changes:
                while is_held(record.stem):
                    stdout.write(_pieces(path, reader))
                    await changes.get()
            stdout.write(_pieces(path, reader))
        if (await source.tails(await source.find(record.task.id))).unlogged:
            raise TaskError(
                f"The log {path} lacks its end, which the disk did not take.",
                "The task's detail in codewave tasks shows its last output.",
            )
    except _LogUnreadable:
        if not reader.position:
            stdout.write([(await source.output(record.task.id)).text.encode(errors="replace")])
        raise
    finally:
        stdout.close()


def _pieces(path: Path, reader: LogReader) -> Iterator[bytes]:
    """At most as much as the log holds now: a flood would never let the reader catch up."""
    try:
        left = path.stat().st_size
        while left > 0 and (data := reader.read()):
            yield data
            left -= len(data)
    except OSError as error:
        raise _LogUnreadable(
            f"Cannot read {path}: {error.strerror}.", "At most a part of the output was shown."
        ) from None
