"""A conversation's log: append-only JSON Lines, written as it happens."""

import asyncio
import contextlib
import json
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from codewave.agent.file_memory import FileMemory
from codewave.agent.log_file import LogFile
from codewave.agent.log_reading import FORMAT_VERSION, LogReader, as_record
from codewave.base.redaction import redact
from codewave.errors import SessionError
from codewave.events import Listener, Recorded, Warned, WentBack
from codewave.records import (
    Notice,
    Paid,
    Prefix,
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


class _Cut(NamedTuple):
    """What a rewind took away."""

    prompt: int
    end: int
    records: list[Record]
    prompt_places: dict[int, int]


class Session:
    """The file is made with the first record, and locked for as long as the session is open."""

    def __init__(
        self,
        session_id: str,
        path: Path,
        listener: Listener = lambda _event: None,
        secrets: Callable[[], Collection[str]] = tuple,
    ) -> None:
        self.id, self.path, self.listener, self._secrets = session_id, path, listener, secrets
        self.usage = Usage()
        self.spending: list[Paid] = []
        self.files = FileMemory(lambda: self.began)
        self.prefix: Prefix | None = None
        self.failure: str | None = None
        self.began = self.last_prompt_number = self.damaged_lines = 0
        self._records: list[Record] = []
        self._prompt_places: dict[int, int] = {}
        self._cuts: list[_Cut] = []
        self._heard: set[tuple[str, str]] = set()
        self._shown: set[tuple[str, str]] = set()
        self._log = LogFile(path)
        self._is_new = True
        self._retry: asyncio.TimerHandle | None = None

    def reopen(self) -> Self:
        """Loads what the file holds. Blocks, so call it in a thread; the listener hears nothing of it."""
        try:
            self._log.open()
            with self.path.open("rb") as log:
                held = self._load(log)
        except BaseException as error:
            self._log.close()
            if isinstance(error, BlockingIOError):
                cause = f"Session {self.id} is open in another CodeWave."
                raise SessionError(cause, "Close it there first, or start a new session.") from None
            if isinstance(error, OSError):
                raise SessionError(
                    f"Cannot open {self.path}: {error.strerror}.", "Check its permissions."
                ) from None
            raise
        for call in unanswered_calls(self.records):
            self._add(ToolResult(call_id=call.id, text=_CRASHED, status="interrupted"))
        for record in held:
            self._add(record)
        with contextlib.suppress(OSError):  # The next record tries again, and tells of a failure.
            self._log.flush()
        return self

    @property
    def records(self) -> Sequence[Record]:
        """The conversation, less what was rewound."""
        return self._records

    @property
    def prompts(self) -> list[tuple[int, str]]:
        """The number and text of each prompt in `records`. No number is used twice."""
        places = ((number, self._records[place]) for number, place in self._prompt_places.items())
        return [(number, record.text) for number, record in places if isinstance(record, UserMessage)]

    @property
    def rewinds(self) -> list[int]:
        """The prompt that each rewind since the newest one went back to, less those that were undone."""
        return [cut.prompt for cut in self._cuts]

    def records_from(self, prompt: int) -> Sequence[Record]:
        return self._records[self._prompt_places[prompt] :]

    def has_heard(self, notice: Notice) -> bool:
        """Whether the history tells the model of it, in a notice or in a tool's result."""
        return notice.key in self._heard

    def has_recorded(self, notice: Notice) -> bool:
        return notice.key in self._shown

    def append(self, record: Record) -> None:
        undone = self._cuts[-1:] if isinstance(record, Rewound) and record.undone else []
        record = self._add(self.files.annotated(record))
        self.save()
        self.listener(Recorded(record))
        if isinstance(record, Rewound):
            same = undone[0].end if undone else len(self._records)
            self.listener(WentBack(same, tuple(self._records[same:])))

    def hold(self, record: Record) -> None:
        """Saves a record that must wait for the turn's end, so that a crash before then cannot lose it."""
        self._write(redact(_line({"kind": "parked", "record": record.model_dump()}), self._secrets()))
        self.save()

    def fix_prefix(self, prefix: Prefix) -> None:
        line = redact(_line(prefix.model_dump()), self._secrets())
        self.prefix = Prefix.model_validate(json.loads(line))
        self._write(line)
        self.save()

    def begin(self) -> None:
        """Stores it ahead of its first record, so that it can be found."""
        self._write(b"")
        self.save()

    def save(self) -> str | None:
        """Gives the cause if the disk refuses. The rest then waits in memory, and is tried again."""
        self._stop_retrying()
        try:
            self._log.flush()
        except OSError as error:
            is_news, self.failure = self.failure is None, error.strerror or str(error)
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.save)
            if is_news:
                cause = f"Cannot save this conversation to {self.path}: {self.failure}."
                self.listener(Warned(f"{cause} It goes on, and is saved as soon as there is room."))
        else:
            self.failure = None
        return self.failure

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

    def _add(self, record: Record) -> Record:
        """Gives the record as it is stored."""
        number = self.last_prompt_number + isinstance(record, UserMessage)
        # On every line, so that the loss of any one leaves the numbers of the prompts as they were.
        line = _line(record.model_dump() | {"promptNumber": number})
        if (redacted := redact(line, self._secrets())) != line:
            line, record = redacted, as_record(json.loads(redacted))
        self._take(record, number)
        self._write(line)
        return record

    def _write(self, line: bytes) -> None:
        if self._is_new:
            self._is_new, self.began = False, now_ms()
            self._log.pending += _line({"kind": "session", "version": FORMAT_VERSION, "created": self.began})
        self._log.pending += line

    def _load(self, log: BinaryIO) -> list[Record]:
        """Gives the held records that never followed."""
        reader = LogReader(self.path)
        for record, number in reader.records(log):
            self._take(record, number)
        self.began, self.damaged_lines, self.prefix = reader.began, reader.damaged_lines, reader.prefix
        self._is_new = not (self.began or self._records or self.last_prompt_number)
        if log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n":
            self._log.pending += b"\n"
        return reader.held

    def _take(self, record: Record, prompt_number: int) -> None:
        self.last_prompt_number = prompt_number
        if isinstance(record, Rewound):
            if not record.undone:
                self._go_back(record.prompt)
            elif self._cuts:
                self._go_forward(self._cuts.pop())
            self.files.start_over(self._records)
            return
        self._records.append(record)
        self.files.note(record)
        if isinstance(record, UserMessage):
            self._prompt_places[prompt_number] = len(self._records) - 1
            self._cuts.clear()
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
        self._cuts.append(_Cut(prompt, end, self._records[end:], self._prompt_places))
        del self._records[end:]
        self._prompt_places = {n: p for n, p in self._prompt_places.items() if p < end}

    def _go_forward(self, cut: _Cut) -> None:
        self._records[cut.end : cut.end] = cut.records
        self._prompt_places = cut.prompt_places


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
