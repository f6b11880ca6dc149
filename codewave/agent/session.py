"""A conversation's log: append-only JSON Lines, written as it happens."""

import asyncio
import contextlib
import json
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

from codewave.agent.log_file import LogFile
from codewave.agent.log_reading import FORMAT_VERSION, LogReader, as_record
from codewave.base.redaction import redact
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

_RETRY_SECONDS = 1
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
        self.annotate: Callable[[Record], Record] = lambda record: record
        self.spending: list[Paid] = []
        self.file_versions: dict[str, bytes] = {}
        self.began = self.last_prompt_number = self.damaged_lines = 0
        self._records: list[Record] = []
        self._prompt_places: dict[int, int] = {}
        self._heard: set[tuple[str, str]] = set()
        self._shown: set[tuple[str, str]] = set()
        self._log = LogFile(path)
        self._is_new = True
        self._failure: str | None = None
        self._retry: asyncio.TimerHandle | None = None

    @classmethod
    def reopen(cls, session_id: str, path: Path) -> Self:
        """Blocks, so call it in a thread."""
        session = cls(session_id, path)
        try:
            session._log.open()
            with path.open("rb") as log:
                held = session._load(log)
        except BaseException as error:
            session._log.close()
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
        places = ((number, self._records[place]) for number, place in self._prompt_places.items())
        return [(number, record.text) for number, record in places if isinstance(record, UserMessage)]

    def records_from(self, prompt: int) -> Sequence[Record]:
        return self._records[self._prompt_places[prompt] :]

    def has_heard(self, notice: Notice) -> bool:
        """Whether the history tells the model of it, in a notice or in a tool's result."""
        return notice.key in self._heard

    def has_recorded(self, notice: Notice) -> bool:
        return notice.key in self._shown

    def append(self, record: Record) -> None:
        record = self.annotate(record)
        number = self.last_prompt_number + isinstance(record, UserMessage)
        # On every line, so that the loss of any one leaves the numbers of the prompts as they were.
        line = _line(record.model_dump() | {"promptNumber": number})
        if (redacted := redact(line, self.secrets())) != line:
            line, record = redacted, as_record(json.loads(redacted))
        self._take(record, number)
        self._write(line)
        self.listener(Recorded(record))

    def hold(self, record: Record) -> None:
        """Saves a record that must wait for the turn's end, so that a crash before then cannot lose it."""
        self._write(redact(_line({"kind": "parked", "record": record.model_dump()}), self.secrets()))

    def save(self) -> str | None:
        """Gives the cause if the disk refuses. The rest then waits in memory, and is tried again."""
        self._stop_retrying()
        try:
            self._log.flush()
        except OSError as error:
            is_news, self._failure = self._failure is None, error.strerror or str(error)
            with contextlib.suppress(RuntimeError):  # `reopen` runs in a thread, with no loop
                self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.save)
            if is_news:
                cause = f"Cannot save this conversation to {self.path}: {self._failure}."
                self.listener(Warned(f"{cause} It goes on, and is saved as soon as there is room."))
        else:
            self._failure = None
        return self._failure

    def unsaved(self) -> str | None:
        """Tries once more, and gives a sentence on what is still only in memory."""
        if cause := self.save():
            return f"The latest messages of session {self.id} are not saved in {self.path}: {cause}."
        return None

    def close(self) -> None:
        self.save()
        self._stop_retrying()
        self._log.close()

    def _stop_retrying(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None

    def _write(self, line: bytes) -> None:
        if self._is_new:
            self._is_new, self.began = False, now_ms()
            self._log.pending += _line({"kind": "session", "version": FORMAT_VERSION, "created": self.began})
        self._log.pending += line
        self.save()

    def _load(self, log: BinaryIO) -> list[Record]:
        """Gives the held records that never followed."""
        reader = LogReader(self.path)
        for record, number in reader.records(log):
            self._take(record, number)
        self.began, self.damaged_lines = reader.began, reader.damaged_lines
        self._is_new = not (self.began or self._records or self.last_prompt_number)
        if log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n":
            self._log.pending += b"\n"
        return reader.held

    def _take(self, record: Record, prompt_number: int) -> None:
        self.last_prompt_number = prompt_number
        if isinstance(record, Rewound):
            self._go_back(record.prompt)
            return
        self._records.append(record)
        self._note_files(record)
        if isinstance(record, UserMessage):
            self._prompt_places[prompt_number] = len(self._records) - 1
        elif isinstance(record, Paid) and record.model:
            self.usage += record.usage
            self.spending.append(record)
        elif isinstance(record, ToolResult):
            self._heard.update(record.heard)
        elif isinstance(record, Notice):
            self._heard.add(record.key)
            self._shown.add(record.key)

    def _go_back(self, prompt: int) -> None:
        end = min((p for n, p in self._prompt_places.items() if n >= prompt), default=len(self._records))
        del self._records[end:]
        self._prompt_places = {n: p for n, p in self._prompt_places.items() if p < end}
        self.file_versions.clear()
        for record in self._records:
            self._note_files(record)

    def _note_files(self, record: Record) -> None:
        if isinstance(record, UserMessage | ToolResult):
            self.file_versions.update((path, bytes.fromhex(digest)) for path, digest in record.seen)


def unanswered_calls(records: Sequence[Record]) -> list[ToolCall]:
    """An outside agent may reply again while a call still runs, so any reply can have some."""
    waiting: dict[str, ToolCall] = {}
    for record in records:
        if isinstance(record, ToolResult):
            waiting.pop(record.call_id, None)
        elif isinstance(record, Reply):
            waiting.update((call.id, call) for call in record.calls)
    return list(waiting.values())


def _line(entry: dict[str, Any]) -> bytes:
    # For half a character, the codec's escape is JSON's too.
    return (
        json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"
    )
