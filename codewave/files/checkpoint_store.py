"""Keeps a session's checkpoints on disk, within limits: the oldest versions go. Every call blocks.

Journals stay, so that a rewind which would need a removed version is refused, and not done by half.
"""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from codewave.base.locks import make_private_folder, open_private
from codewave.errors import FileError
from codewave.files.seen import version_of
from codewave.files.text import printable
from codewave.files.writer import FileChange

FORMAT_VERSION = 1
FOLDER_NAME = "checkpoints"
SESSION_BYTES = 200_000_000
PROJECT_BYTES = 1_000_000_000
DAYS = 30

# A version is named by its hash.
_VERSIONS = "[0-9a-f]" * 16 + "*"


@dataclass(frozen=True)
class Edit:
    """`mode` is the file's permission bits, where they are known."""

    prompt: int
    path: str
    before: str
    after: str
    mode: int | None = None


class Store:
    """An append-only journal, and a file for each content, named by its hash."""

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
        make_private_folder(str(self.folder))
        draft = self.folder / "draft"
        try:
            with open(draft, "wb", opener=open_private) as file:
                file.write(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)  # Half of one would take the room that the session's log needs.

    def _append(self, entry: dict[str, object]) -> None:
        with open(self._journal, "ab", opener=open_private) as file:
            file.write(_lines([entry]))


def _entry(edit: Edit) -> dict[str, object]:
    fields = asdict(edit)
    return {"mode": fields.pop("mode"), "edit": fields}


def _lines(entries: Iterable[dict[str, object]]) -> bytes:
    # The line end comes first, so that a torn line never spoils the next.
    return "".join("\n" + json.dumps({"version": FORMAT_VERSION, **entry}) for entry in entries).encode()


def trim_session(folder: Path) -> int:
    """Gives the bytes that are still free."""
    return _trim(folder.glob(_VERSIONS), SESSION_BYTES)


def prune_project(sessions: Path, give_up: Callable[[], bool]) -> None:
    versions = sessions.glob(f"*/{FOLDER_NAME}/{_VERSIONS}")
    _trim(versions, PROJECT_BYTES, time.time() - DAYS * 86_400, give_up)


def _trim(
    versions: Iterable[Path], room: int, too_old: float = 0, give_up: Callable[[], bool] = lambda: False
) -> int:
    found = []
    for path in versions:
        if give_up():
            break
        with contextlib.suppress(OSError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
            room -= status.st_size
    for used, size, path in sorted(found):
        if give_up() or (used > too_old and room >= 0):
            break
        with contextlib.suppress(OSError):
            path.unlink()
            room += size
    return room
