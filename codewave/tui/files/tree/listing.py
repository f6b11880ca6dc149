"""Reads folders and their git status. Every function blocks."""

import itertools
import os
import subprocess
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

from codewave.files.walk import entries

MAX_FOLDER_ENTRIES = 10_000
MAX_WATCHED_FOLDERS = 2000
MAX_ENTRIES_SCANNED = 20_000
GIT_SECONDS = 5
HOLDS_CHANGES = "•"


@dataclass(frozen=True)
class Entry:
    """A row of the tree. One with `is_rest` stands for what its folder has beyond the limit."""

    path: Path
    depth: int
    is_folder: bool = False
    is_rest: bool = False


def visible_entries(folder: Path, unfolded: Set[Path], depth: int = 0) -> Iterator[Entry]:
    paths = itertools.islice((path for path in entries(folder, 1) if path != folder), MAX_FOLDER_ENTRIES + 1)
    found = [Entry(path, depth, os.path.isdir(path)) for path in paths]
    for entry in sorted(found[:MAX_FOLDER_ENTRIES], key=lambda e: (not e.is_folder, e.path.name.casefold())):
        yield entry
        if entry.is_folder and entry.path in unfolded:
            yield from visible_entries(entry.path, unfolded, depth + 1)
    if len(found) > MAX_FOLDER_ENTRIES:
        yield Entry(folder, depth, is_rest=True)


@dataclass(frozen=True)
class Repository:
    """`prefix` leads from the top of the work tree to `root`."""

    root: Path
    git_folder: Path
    prefix: str

    @classmethod
    def around(cls, root: Path) -> "Repository | None":
        match _git(root, "rev-parse", "--absolute-git-dir", "--show-prefix").split("\n"):
            case [git_folder, prefix, ""]:
                return cls(root, Path(git_folder), prefix)
        return None

    def folders(self) -> set[Path]:
        """Those in which a change can alter the status."""
        scanned = itertools.islice(entries(self.root), MAX_ENTRIES_SCANNED)
        return {self.git_folder, *itertools.islice(filter(os.path.isdir, scanned), MAX_WATCHED_FOLDERS)}

    def marks(self) -> dict[Path, str]:
        """Git's letter for each changed file, ! for a conflict, and a dot for the folders above them."""
        marks: dict[Path, str] = {}
        status = _git(self.root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".")
        for record in filter(None, status.split("\0")):
            code, path = record[:2], self.root / record[3:].removeprefix(self.prefix)
            marks[path] = "!" if "U" in code or code in ("AA", "DD") else code.strip()[0]
            while (path := path.parent) != self.root and path not in marks:
                marks[path] = HOLDS_CHANGES
        return marks


def _git(root: Path, *arguments: str) -> str:
    # Looking must neither write the index nor start the repository's own monitor program.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout)
