"""Looks at a whole tree, and tells what differs from the last look. Every call blocks.

Git's own index would lose modes, folders and nested repositories, so the walk and the index are ours.
"""

import os
import stat
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from codewave.base.placeholders import is_placeholder
from codewave.errors import FileError
from codewave.files.disk import MAX_FILE_BYTES, open_regular
from codewave.files.ignoring import Ignoring
from codewave.files.snapshot_store import NoSnapshot, SnapshotStore, blob_id

MAX_ENTRIES = 100_000
MAX_TREE_BYTES = 1_000_000_000
EMPTY = blob_id(b"")
_WORTH_AN_INDEX = 200

# Mode, size, ctime, mtime and inode. A folder has only its mode.
Stamp = tuple[int, ...]


class Entry(NamedTuple):
    """A file that is not kept has its stamp as its `blob`, so that a change to it still shows."""

    mode: int
    blob: str

    @property
    def is_kept(self) -> bool:
        return self.blob.isalnum()


class Difference(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


class Snapshots:
    """`apart` are folders that are never looked into. A file that holds one of the `secrets` is not kept."""

    def __init__(
        self,
        root: Path,
        store: SnapshotStore,
        apart: Collection[Path] = (),
        secrets: Callable[[], Collection[str]] = tuple,
    ) -> None:
        self.root, self.store, self._secrets = root, store, secrets
        self.is_stopped = False
        self._apart = {str(path) for path in apart}
        self._stamps: dict[str, Stamp] = {}
        # Plain tuples, which the collector soon stops visiting. It holds the interpreter's lock.
        self._entries: dict[str, tuple[int, str]] = {}
        self._ignored: set[str] = set()
        self._ignoring: Ignoring | None = None
        self._rules_changed = False

    def take(self, *, compared: bool = True) -> list[Difference]:
        """Raises NoSnapshot.

        A name stays in or out until a look that is not `compared`. Otherwise an edit to .gitignore would seem
        to make files, which a rewind would then remove.
        """
        if Path.home().resolve().is_relative_to(self.root):
            raise NoSnapshot("a home folder is too large")
        try:
            if self.store.open():
                self._ignoring, compared = None, False
                index = self.store.load_index()
                self._stamps = {path: tuple(stamp) for path, (stamp, _) in index.items()}
                self._entries = {path: (mode, blob) for path, (_, (mode, blob)) in index.items()}
            differences = self._look(afresh=not self._ignoring, compared=compared)
            if self._rules_changed and not compared:
                self._look(afresh=True, compared=False)
        except OSError as error:
            raise NoSnapshot(f"{error.filename or self.store.folder}: {error.strerror}") from None
        return differences

    def _look(self, afresh: bool, compared: bool) -> list[Difference]:
        began, old_stamps, old = time.time_ns(), self._stamps, self._entries
        ignoring = (
            Ignoring(self.root, self.store.repository) if afresh or not self._ignoring else self._ignoring
        )
        ignored = set(self._apart) if afresh else self._ignored
        stamps = self._walk(ignoring, {} if afresh else old_stamps, ignored)
        stale = [path for path, stamp in stamps.items() if old_stamps.get(path) != stamp]
        if sum(size for p in stale for size in stamps[p][1:2] if size <= MAX_FILE_BYTES) > MAX_TREE_BYTES:
            raise NoSnapshot("this folder holds over 1 GB")
        found: dict[str, tuple[int, str] | None] = dict.fromkeys(path for path in old if path not in stamps)
        secrets = [secret.encode() for secret in self._secrets()]
        with self.store.adding() as add:
            for path in stale:
                self._refuse_if_stopped()
                stamp = stamps[path]
                data = content_of(path, stamp[0])
                if stamp[0] & stat.S_ISVTX and is_placeholder(path):
                    del stamps[path]
                    found[path] = None
                    continue
                if data and any(secret in data for secret in secrets):
                    data = None
                entry = found[path] = (stamp[0], repr(stamp) if data is None else blob_id(data))
                if data and entry != old.get(path):
                    add(data)
                if len(stamp) > 2 and _may_change_unseen(stamp[2], began):
                    stamps[path] = ()
        changed = [path for path, new in found.items() if new != old.get(path)]
        differences = [Difference(p, _entry(old.get(p)), _entry(found[p])) for p in changed if compared]
        for path in changed:
            if new := found[path]:
                old[path] = new
            else:
                del old[path]
        self._stamps, self._ignored, self._ignoring = stamps, ignored, ignoring
        self._rules_changed |= any(path.endswith("/.gitignore") for path in changed)
        self._rules_changed &= not afresh
        if afresh and len(stale) > _WORTH_AN_INDEX:
            self.store.save_index((path, (stamps[path], entry)) for path, entry in old.items())
        return differences

    def _walk(self, ignoring: Ignoring, known: Collection[str], ignored: set[str]) -> dict[str, Stamp]:
        """Level by level, so that git is asked once about all the new names of each."""
        stamps: dict[str, Stamp] = {}
        level = [(str(self.root), ignoring.top)]
        while level:
            deeper: list[tuple[str, str]] = []
            new: dict[str, list[os.DirEntry[str]]] = {}
            count = len(stamps)
            for folder, top in level:
                self._refuse_if_stopped()
                items = self._list(folder, stamps, ignored)
                if (count := count + len(items)) > MAX_ENTRIES:
                    raise NoSnapshot(f"this folder holds over {MAX_ENTRIES:,} files")
                unknown = [item for item in items if item.path not in known]
                if any(item.name == ".git" and not is_placeholder(item) for item in unknown):
                    top = folder
                _stamp([i for i in items if i.path in known] if unknown else items, top, stamps, deeper)
                if others := [item for item in unknown if item.path not in ignored and item.name != ".git"]:
                    new.setdefault(top, []).extend(others)
            for top, others in new.items():
                ignored |= ignoring.among(top, [item.path for item in others])
                _stamp([item for item in others if item.path not in ignored], top, stamps, deeper)
            level = deeper
        return stamps

    def _list(self, folder: str, stamps: dict[str, Stamp], ignored: set[str]) -> list[os.DirEntry[str]]:
        """What an unreadable folder holds has neither gone now, nor is it new once it can be read."""
        if folder in ignored:
            return []
        try:
            with os.scandir(folder) as items:
                if os.access(folder, os.X_OK):
                    return list(items)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError:
            pass
        inside = {path: stamp for path, stamp in self._stamps.items() if path.startswith(f"{folder}/")}
        stamps |= inside
        if not inside:
            ignored.add(folder)
        return []

    def _refuse_if_stopped(self) -> None:
        if self.is_stopped:
            raise NoSnapshot("the conversation was closed")


def content_of(path: str, mode: int) -> bytes | None:
    """A link's is its target, and a folder's is empty. None if it is too large or unreadable."""
    try:
        if not stat.S_ISREG(mode):
            return b"" if stat.S_ISDIR(mode) else os.fsencode(os.readlink(path))
        with open_regular(Path(path)) as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES else None
    except (OSError, FileError):
        return None


def _entry(fields: tuple[int, str] | None) -> Entry | None:
    return Entry(*fields) if fields else None


def _stamp(
    items: list[os.DirEntry[str]], top: str, stamps: dict[str, Stamp], folders: list[tuple[str, str]]
) -> None:
    for item in items:
        try:
            status = os.lstat(item.path)  # An item would keep its own, and all would be freed in one pause.
        except OSError:
            continue
        mode = status.st_mode
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            stamps[item.path] = (mode, status.st_size, status.st_ctime_ns, status.st_mtime_ns, status.st_ino)
        elif stat.S_ISDIR(mode):
            stamps[item.path] = (mode,)
            folders.append((item.path, top))


def _may_change_unseen(changed_ns: int, now_ns: int) -> bool:
    """A second write within one tick of the file system's clock leaves the same stamp."""
    return now_ns - changed_ns < (20_000_000 if changed_ns % 1_000_000_000 else 2_000_000_000)
