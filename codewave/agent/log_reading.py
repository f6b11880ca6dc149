"""Reads a session's log, and makes the most of a damaged one."""

import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from codewave.errors import SessionError
from codewave.records import (
    Interruption,
    Notice,
    Prefix,
    Record,
    Reply,
    SubagentUsage,
    ToolResult,
    UserMessage,
)

# Version 2 adds the prefix, which a log of version 1 gets with its next request.
FORMAT_VERSION = 2

_LOST_PROMPT = UserMessage(text="[This prompt was lost: its line in the session's log is damaged.]")


class LogReader:
    """`began` is 0 if the first line is lost. `held` gets the parked records that never followed."""

    def __init__(self, path: Path) -> None:
        self.began = self.damaged_lines = 0
        self.held: list[Record] = []
        self.prefix: Prefix | None = None
        self._path = path
        self._number = 0
        self._last: Record | None = None
        self._gap: list[bytes] = []

    def records(self, lines: Iterable[bytes]) -> Iterator[tuple[Record, int]]:
        """Each with the newest prompt's number. Checkpoints go by that, so a lost prompt has a stand-in."""
        for line in filter(bytes.strip, lines):
            entry = next(read_entries([line]), {})
            try:
                record = self._record_in(entry)
            except ValueError:
                self.damaged_lines += 1
                self._gap.append(line)
                continue
            if record is None:
                continue
            is_prompt, number = isinstance(record, UserMessage), entry.get("promptNumber")
            if not isinstance(number, int):
                number = self._number + (is_prompt or self._follows_lost_prompt(record))
            if number > self._number and not is_prompt:
                yield _LOST_PROMPT, number
            yield record, number
            self._number = number
            if not isinstance(record, SubagentUsage):  # which may come between any two others
                self._last, self._gap = record, []

    def _record_in(self, entry: dict[str, Any]) -> Record | None:
        match entry:
            case {"kind": "session", "version": int(version)} if version > FORMAT_VERSION:
                raise SessionError(
                    f"{self._path} has format version {version}, but this CodeWave has {FORMAT_VERSION}.",
                    "Upgrade CodeWave to open it.",
                )
            case {"kind": "session", "version": int(), "created": int(created)}:
                self.began = created
                return None
            case {"kind": "prefix"}:
                self.prefix = Prefix.model_validate(entry)
                return None
            case {"kind": "parked"}:
                self.held.append(as_record(entry.get("record")))
                return None
        record = as_record(entry)
        if record in self.held:
            self.held.remove(record)
        return record

    def _follows_lost_prompt(self, record: Record) -> bool:
        """For lines with no number. A prompt that a crash tore was never counted, and has no answer."""
        if not self._gap or not isinstance(record, Reply | Interruption):
            return False
        remains = b"".join(self._gap)
        if b'"kind":"user"' in remains or b'"attached":' in remains:
            return True
        last = self._last
        answer_due = isinstance(last, UserMessage | ToolResult | Notice) or (
            isinstance(last, Reply) and last.calls
        )
        return not answer_due and b'"kind":"notice"' not in remains and b'"alreadyHeard":' not in remains


def read_entries(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The log's objects, passing over lines that a crash tore."""
    for line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(entry, dict):
            yield entry


def as_record(entry: object) -> Record:
    return _record_type().validate_python(entry)


@functools.cache
def _record_type() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
