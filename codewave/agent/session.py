"""A conversation's log: append-only JSON Lines, written as it happens."""

import contextlib
import fcntl
import functools
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

from pydantic import TypeAdapter

from codewave.errors import SessionError
from codewave.events import Listener, Recorded, Warned
from codewave.records import (
    Notice,
    Paid,
    Record,
    Reply,
    Rewound,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
    now_ms,
)
from codewave.tasks.keeper.record import make_private_folder, open_private
from codewave.tasks.keeper.redaction import redact

FORMAT_VERSION = 1

_CRASHED = (
    "Interrupted: CodeWave ended before this call finished. It may have taken effect, in whole or part."
)


class Session:
    """The file is made with the first record, and locked for as long as the session is open."""

    def __init__(self, session_id: str, path: Path) -> None:
        self.id, self.path = session_id, path
        self.usage = Usage()
        self.listener: Listener = lambda _event: None
        self.secrets: Callable[[], Collection[str]] = tuple
        self.spending: list[Paid] = []
        self.last_prompt_number = 0
        self._records: list[Record] = []
        self._prompt_places: dict[int, int] = {}
        self._heard: set[tuple[str, str]] = set()
        self._shown: set[tuple[str, str]] = set()
        self._file: int | None = None
        self._unwritten = bytearray(
            _line({"kind": "session", "version": FORMAT_VERSION, "created": now_ms()})
        )
        self._failing = False

    @classmethod
    def reopen(cls, session_id: str, path: Path) -> Self:
        """Blocks, so call it in a thread."""
        session = cls(session_id, path)
        try:
            session._open()
            with path.open("rb") as log:
                held = session._load(log)
        except BaseException as error:
            session.close()
            if isinstance(error, BlockingIOError):
                cause = f"Session {session_id} is open in another CodeWave."
                raise SessionError(cause, "Close it there first, or start a new session.") from None
            if isinstance(error, OSError):
                raise SessionError(
                    f"Cannot open {path}: {error.strerror}.", "Check its permissions."
                ) from None
            raise
        for call in unanswered_calls(session.records):
            session.append(ToolResult(call_id=call.id, text=_CRASHED, status="interrupted"))
        for record in held:
            session.append(record)
        return session

    @property
    def records(self) -> Sequence[Record]:
        """The conversation, less what was rewound."""
        return self._records

    @property
    def prompts(self) -> list[tuple[int, str]]:
        """The number and text of each prompt in `records`. No number is used twice."""
        messages = (record for record in self._records if isinstance(record, UserMessage))
        return [(number, message.text) for number, message in zip(self._prompt_places, messages, strict=True)]

    def records_from(self, prompt: int) -> Sequence[Record]:
        return self._records[self._prompt_places[prompt] :]

    def has_heard(self, notice: Notice) -> bool:
        """Whether the history tells the model of it, in a notice or in a tool's result."""
        return notice.key in self._heard

    def has_recorded(self, notice: Notice) -> bool:
        return notice.key in self._shown

    def append(self, record: Record) -> None:
        line = _line(record.model_dump())
        if (redacted := redact(line, self.secrets())) != line:
            line, record = redacted, _record_type().validate_python(json.loads(redacted))
        self._take(record)
        self._unwritten += line
        self._flush()
        self.listener(Recorded(record))

    def hold(self, record: Record) -> None:
        """Saves a record that must wait for the turn's end, so that a crash before then cannot lose it."""
        self._unwritten += redact(_line({"kind": "parked", "record": record.model_dump()}), self.secrets())
        self._flush()

    def close(self) -> None:
        if self._failing:
            self._flush()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _open(self) -> int:
        if self._file is None:
            make_private_folder(str(self.path.parent))
            self._file = open_private(str(self.path), os.O_WRONLY | os.O_APPEND)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return self._file

    def _load(self, log: BinaryIO) -> list[Record]:
        """Gives the held records that never followed."""
        entries = read_entries(log)
        header = next(entries, None)
        if header is not None:
            _check_header(header, self.path)
            self._unwritten.clear()
        held: list[Record] = []
        for entry in entries:
            with contextlib.suppress(ValueError):
                if entry.get("kind") == "parked":
                    held.append(_record_type().validate_python(entry.get("record")))
                    continue
                self._take(record := _record_type().validate_python(entry))
                if record in held:
                    held.remove(record)
        if log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n":
            self._unwritten[:0] = b"\n"
        return held

    def _take(self, record: Record) -> None:
        if isinstance(record, Rewound):
            if record.prompt in self._prompt_places:
                del self._records[self._prompt_places[record.prompt] :]
                self._prompt_places = {n: p for n, p in self._prompt_places.items() if n < record.prompt}
            return
        self._records.append(record)
        if isinstance(record, UserMessage):
            self.last_prompt_number += 1
            self._prompt_places[self.last_prompt_number] = len(self._records) - 1
        elif isinstance(record, Paid) and record.model:
            self.usage += record.usage
            self.spending.append(record)
        elif isinstance(record, ToolResult):
            self._heard.update(record.heard)
        elif isinstance(record, Notice):
            self._heard.add(record.key)
            self._shown.add(record.key)

    def _flush(self) -> None:
        """What the disk refuses stays in memory, and follows with the next record."""
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._open(), self._unwritten)]
        except OSError as error:
            if not self._failing:
                self._failing = True
                cause = f"Cannot save this conversation to {self.path}: {error.strerror}."
                self.listener(Warned(f"{cause} It goes on, and is saved as soon as there is room."))
        else:
            self._failing = False


def read_entries(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The log's objects, passing over lines that a crash tore."""
    for line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(entry, dict):
            yield entry


def unanswered_calls(records: Sequence[Record]) -> list[ToolCall]:
    """An outside agent may reply again while a call still runs, so any reply can have some."""
    waiting: dict[str, ToolCall] = {}
    for record in records:
        if isinstance(record, ToolResult):
            waiting.pop(record.call_id, None)
        elif isinstance(record, Reply):
            waiting.update((call.id, call) for call in record.calls)
    return list(waiting.values())


def _check_header(header: dict[str, Any], path: Path) -> None:
    version = header.get("version")
    if not isinstance(version, int):
        raise SessionError(f"{path} is not a session log.", "Resume another session, or start a new one.")
    if version > FORMAT_VERSION:
        raise SessionError(
            f"{path} has format version {version}, newer than this CodeWave's {FORMAT_VERSION}.",
            "Upgrade CodeWave to open it.",
        )


def _line(entry: dict[str, Any]) -> bytes:
    # For half a character, the codec's escape is JSON's too.
    return (
        json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"
    )


@functools.cache
def _record_type() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
