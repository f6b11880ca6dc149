"""Keeps a session's checkpoints on disk."""

import contextlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from codewave.errors import FileError
from codewave.files.checkpoint_limits import trim_session
from codewave.files.seen import version_of
from codewave.files.text import printable
from codewave.files.writer import FileChange

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Edit:
    """`mode` is the file's permission bits, where they are known."""

    prompt: int
    path: str
    before: str
    after: str
    mode: int | None = None


class Store:
    """An append-only journal, and a file for each content, named by its hash. Every call blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.edits: list[Edit] = []
        self._journal = folder / "journal.jsonl"
        self._is_loaded = False
        self._room = 0

    def load(self) -> None:
        if self._is_loaded:
            if self.edits and not self._journal.exists():
                # Without the earlier edits, a rewind past them would be done by half.
                self._write_whole(self._journal, _lines(map(_entry, self.edits)))
            return
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else []:
            # A crash may have torn a line.
            with contextlib.suppress(ValueError, TypeError, KeyError):
                entry = json.loads(line)
                if entry["version"] > FORMAT_VERSION:
                    raise FileError(f"{self._journal} is from a newer CodeWave.", "Upgrade to use it.")
                if "edit" in entry:
                    self.edits.append(Edit(**entry["edit"], mode=entry.get("mode")))
                else:
                    self._drop(**entry["undone"])
        self._is_loaded = True

    def since(self, prompt: int) -> list[Edit]:
        return [edit for edit in self.edits if edit.prompt >= prompt]

    def content(self, version: str, path: Path) -> bytes | None:
        try:
            data = (self.folder / version).read_bytes() if version else None
        except FileNotFoundError:
            raise FileError(
                f"That version of {printable(path.name)} is no longer kept: its checkpoint was removed.",
                "Go back less far, or rewind only the conversation.",
            ) from None
        if version_of(data).hex() != version:
            raise FileError(f"The checkpoint {self.folder / version} is damaged.", "Nothing was restored.")
        return data

    def add(self, prompt: int, change: FileChange, mode: int | None) -> None:
        edit = Edit(prompt, str(change.path), self._keep(change.before), self._keep(change.after), mode)
        self._append(_entry(edit))
        self.edits.append(edit)
        if self._room < 0:
            self._room = trim_session(self.folder)

    def forget(self, path: str, since: int) -> None:
        self._append({"undone": {"path": path, "since": since}})
        self._drop(path, since)

    def _drop(self, path: str, since: int) -> None:
        self.edits = [edit for edit in self.edits if edit.path != path or edit.prompt < since]

    def _keep(self, data: bytes | None) -> str:
        version = version_of(data).hex()
        if data is None:
            return version
        try:
            os.utime(self.folder / version)  # The versions that are longest unused are removed first.
        except FileNotFoundError:
            self._write_whole(self.folder / version, data)
            self._room -= len(data)
        return version

    def _write_whole(self, path: Path, data: bytes) -> None:
        for folder in reversed((self.folder, *self.folder.parents)):  # `parents` would make them public.
            if not folder.exists():
                folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / "draft"
        try:
            with open(draft, "wb", opener=_private) as file:
                file.write(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)  # Half of one would take the room that the session's log needs.

    def _append(self, entry: dict[str, object]) -> None:
        with open(self._journal, "ab", opener=_private) as file:
            file.write(_lines([entry]))


def _entry(edit: Edit) -> dict[str, object]:
    fields = asdict(edit)
    return {"mode": fields.pop("mode"), "edit": fields}


def _lines(entries: Iterable[dict[str, object]]) -> bytes:
    # The line end comes first, so that a torn line never spoils the next.
    return "".join("\n" + json.dumps({"version": FORMAT_VERSION, **entry}) for entry in entries).encode()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
