"""Ties what an agent knows of files to its history, so that it outlasts a resume and follows a rewind."""

from collections.abc import Callable, Iterable
from pathlib import Path

from codewave.files.seen import SeenFiles, Version
from codewave.records import Record, ToolResult, UserMessage

_MATCHES_NO_FILE = b"unknown"


class FileMemory:
    """A version counts once the record that shows it to the model is in the session."""

    def __init__(self, began: Callable[[], int]) -> None:
        self._began = began
        self._versions: dict[str, Version] = {}
        self.for_mentions = SeenFiles()
        self.for_tools = SeenFiles(self._recorded)
        self.for_overwriting = SeenFiles(self._recorded_or_doubted)

    def note(self, record: Record) -> None:
        if isinstance(record, UserMessage | ToolResult):
            self._versions.update((path, bytes.fromhex(digest)) for path, digest in record.seen)

    def paths(self) -> list[Path]:
        return list(map(Path, self._versions))

    def start_over(self, records: Iterable[Record]) -> None:
        self._versions.clear()
        for record in records:
            self.note(record)

    def annotated(self, record: Record) -> Record:
        if isinstance(record, ToolResult):
            seen = self.for_tools.take() | self.for_overwriting.take()
            if record.status == "interrupted":
                return record
        elif isinstance(record, UserMessage):
            # The others belong to prompts that still wait, or were withdrawn.
            seen = self.for_mentions.take(lambda path: path.name in record.attached)
        else:
            return record
        return record.having(seen=tuple((str(path), version.hex()) for path, version in seen.items()))

    def _recorded(self, path: Path) -> Version | None:
        return self._versions.get(str(path))

    def _recorded_or_doubted(self, path: Path) -> Version | None:
        """The model may know a file from a command or a search, but from no time before the session began."""
        if (version := self._recorded(path)) is not None:
            return version
        try:
            status = path.stat()
        except OSError:
            return None
        # Unlike the time of modification, this one also tells of an old file that was moved here.
        changed_since = status.st_ctime_ns // 1_000_000 > self._began()
        return _MATCHES_NO_FILE if changed_since and status.st_size else None
