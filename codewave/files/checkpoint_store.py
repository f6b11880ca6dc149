"""Keeps a session's checkpoints on disk, within limits: the oldest versions go. Every call blocks.

Journals stay, so that a rewind which would need a removed version is refused, and not done by half.
"""

import contextlib
import json
import os
import stat
import time
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import asdict, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from codewave.base.locks import make_private_folder, open_private
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.seen import version_of
from codewave.files.snapshot_store import prune_stores
from codewave.files.text import printable

FORMAT_VERSION = 2
FOLDER_NAME = "checkpoints"
SESSION_BYTES = 200_000_000
PROJECT_BYTES = 1_000_000_000
DAYS = 30

# A version is named by its hash.
_VERSIONS = "[0-9a-f]" * 16 + "*"


# The version of a file that is too large or unreadable.
NOT_KEPT = "not-kept"

# "unsure" is the agent, unless it was another conversation whose call ran too.
Author = Literal["agent", "unsure", "other"]


class State(NamedTuple):
    """`mode` may be unknown. Without the bits of a kind, it is a regular file's."""

    version: str
    mode: int | None

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode or 0) or stat.S_IFREG

    @property
    def is_folder(self) -> bool:
        return self.kind == stat.S_IFDIR

    def matches(self, other: "State", in_mode: bool) -> bool:
        if self.version != other.version or self.kind != other.kind:
            return False
        if not in_mode or self.mode is None or other.mode is None or self.kind == stat.S_IFLNK:
            return True
        return stat.S_IMODE(self.mode) == stat.S_IMODE(other.mode)


ABSENT = State("", None)


@dataclass(frozen=True)
class Edit:
    """A link's content is its target, and a folder's is empty. Only a snapshot tells of `after_mode`."""

    prompt: int
    path: str
    before: str
    after: str
    mode: int | None = None
    after_mode: int | None = None
    by: Author = "agent"

    @property
    def old(self) -> State:
        return State(self.before, self.mode) if self.before else ABSENT

    @property
    def new(self) -> State:
        return State(self.after, self.after_mode) if self.after else ABSENT


@dataclass(frozen=True)
class Undoing:
    """A rewind or revert, with what it did to files and the edits that it took off the list.

    `at` is the newest prompt's number then, and `cuts` how many rewinds the conversation had behind it after.
    """

    at: int
    cuts: int
    of_conversation: bool
    done: list[Edit] = field(default_factory=list)
    dropped: list[Edit] = field(default_factory=list)


class Store:
    """An append-only journal, and a file for each content, named by its hash."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.edits: list[Edit] = []
        self.undoings: list[Undoing] = []
        self._journal = folder / "journal.jsonl"
        self._is_loaded = False
        self._room = 0

    def load(self) -> None:
        if self._is_loaded:
            if self.edits and not self._journal.exists():
                # Without the earlier edits, a rewind past them would be done by half.
                self._write_whole(self._journal, _lines(map(_entry, self.edits)))
                self.undoings.clear()
            return
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else []:
            # A crash may have torn a line.
            with contextlib.suppress(ValueError, TypeError, KeyError, IndexError):
                entry = json.loads(line)
                if entry["version"] > FORMAT_VERSION:
                    raise FileError(f"{self._journal} is from a newer CodeWave.", "Upgrade to use it.")
                self._apply(entry)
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

    def add(self, edits: Sequence[Edit], ahead: int = 0) -> None:
        """Their versions are kept already. They came `ahead` of so many recorded edits to their path."""
        self._append(*(_entry(edit) | ({"ahead": ahead} if ahead else {}) for edit in edits))
        if self._room < 0 and edits:
            newest = self.since(edits[-1].prompt)
            self._room = trim_session(self.folder, {edit.before for edit in newest})

    def begin_undoing(self, undoing: Undoing) -> None:
        self._append({"undoing": asdict(undoing)})

    def forget(self, paths: Iterable[str], since: int) -> None:
        self._append({"dropped": {"paths": list(paths), "since": since}})

    def take_back_undoing(self) -> None:
        self._append({"redone": True})

    def _apply(self, entry: dict[str, Any]) -> None:
        if "edit" in entry:
            edit, place = Edit(**entry["edit"], mode=entry.get("mode")), len(self.edits)
            if ahead := entry.get("ahead"):
                place = [n for n, other in enumerate(self.edits) if other.path == edit.path][-ahead:][0]
            self.edits.insert(place, edit)
        elif undoing := entry.get("undoing"):
            self.undoings.append(Undoing(**undoing | {"done": [Edit(**edit) for edit in undoing["done"]]}))
        elif dropped := entry.get("dropped"):
            edits = self._drop(set(dropped["paths"]), dropped["since"])
            self.undoings[-1].dropped.extend(edits)
        elif "redone" in entry:
            self.edits = sorted([*self.undoings.pop().dropped, *self.edits], key=lambda edit: edit.prompt)
        else:  # Version 1 kept nothing of what it undid.
            self._drop({entry["undone"]["path"]}, entry["undone"]["since"])

    def _drop(self, paths: Container[str], since: int) -> list[Edit]:
        dropped = [edit for edit in self.since(since) if edit.path in paths]
        self.edits = [edit for edit in self.edits if edit.path not in paths or edit.prompt < since]
        return dropped

    def keep(self, data: bytes | None) -> str:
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

    def _append(self, *entries: dict[str, object]) -> None:
        make_private_folder(str(self.folder))
        with open(self._journal, "ab", opener=open_private) as file:
            file.write(_lines(entries))
        for entry in entries:
            self._apply(entry)


def _entry(edit: Edit) -> dict[str, object]:
    fields = dict(vars(edit))
    return {"mode": fields.pop("mode"), "edit": fields}


def _lines(entries: Iterable[dict[str, object]]) -> bytes:
    # The line end comes first, so that a torn line never spoils the next.
    return "".join("\n" + json.dumps({"version": FORMAT_VERSION, **entry}) for entry in entries).encode()


def trim_session(folder: Path, spared: Container[str]) -> int:
    """Gives the bytes that are still free."""
    return _trim(folder.glob(_VERSIONS), SESSION_BYTES, spared=spared)


def prune_project(sessions: Path, give_up: Callable[[], bool]) -> None:
    versions = sessions.glob(f"*/{FOLDER_NAME}/{_VERSIONS}")
    _trim(versions, PROJECT_BYTES, time.time() - DAYS * 86_400, give_up)
    prune_stores(sessions, PROJECT_BYTES, DAYS, give_up)


def _trim(
    versions: Iterable[Path],
    room: int,
    too_old: float = 0,
    give_up: Callable[[], bool] = lambda: False,
    spared: Container[str] = (),
) -> int:
    found = []
    for path in versions:
        if give_up():
            break
        with contextlib.suppress(OSError):
            status = path.stat()
            if path.name not in spared:
                found.append((status.st_mtime, status.st_size, path))
            room -= status.st_size
    for used, size, path in sorted(found):
        if give_up() or (used > too_old and room >= 0):
            break
        with contextlib.suppress(OSError):
            path.unlink()
            room += size
    return room
