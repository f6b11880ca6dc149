"""Reads folders and their git status. Every function blocks."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path

from codewave.files.walk import entries
from codewave.tui.git import ask_git

MAX_FOLDER_ENTRIES = 10_000
MAX_WATCHED_FOLDERS = 2000
MAX_ENTRIES_SCANNED = 20_000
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
    for entry in sorted(found[:MAX_FOLDER_ENTRIES], key=_place):
        yield entry
        if entry.is_folder and entry.path in unfolded:
            yield from visible_entries(entry.path, unfolded, depth + 1)
    if len(found) > MAX_FOLDER_ENTRIES:
        yield Entry(folder, depth, is_rest=True)


def _place(entry: Entry) -> tuple[bool, str]:
    """Folders come first, and part2 before part10."""
    return not entry.is_folder, re.sub(
        "[0-9]+", lambda digits: digits[0].zfill(20), entry.path.name.casefold()
    )


@dataclass(frozen=True)
class Repository:
    """`prefix` leads from the top of the work tree to `root`."""

    root: Path
    git_folder: Path
    prefix: str

    @classmethod
    def around(cls, root: Path) -> "Repository | None":
        match ask_git(root, "rev-parse", "--absolute-git-dir", "--show-prefix").split("\n"):
            case [git_folder, prefix, ""]:
                return cls(root, Path(git_folder), prefix)
        return None

    def folders(self) -> set[Path]:
        """Those in which a change can alter the status."""
        scanned = itertools.islice(entries(self.root), MAX_ENTRIES_SCANNED)
        return {self.git_folder, *itertools.islice(filter(os.path.isdir, scanned), MAX_WATCHED_FOLDERS)}

    def marks(self) -> dict[Path, str]:
        """Git's letter for each changed file or new folder, ! for a conflict, and a dot for those above."""
        marks: dict[Path, str] = {}
        status = ask_git(
            self.root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "."
        )
        for record in filter(None, status.split("\0")):
            code, path = record[:2], self.root / record[3:].removeprefix(self.prefix)
            marks[path] = "!" if "U" in code or code in ("AA", "DD") else code.strip()[0]
            while (path := path.parent).is_relative_to(self.root) and path not in marks:
                marks[path] = HOLDS_CHANGES
        return marks


def mark_of(path: Path, marks: Mapping[Path, str]) -> str:
    """Git names a new folder, and not what is in it."""
    return marks.get(path) or "?" * any(marks.get(above) == "?" for above in path.parents)
