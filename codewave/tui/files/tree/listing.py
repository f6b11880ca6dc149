"""Reads folders and their git status. Every function blocks."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Set
from pathlib import Path

from codewave.base.values import dataclass
from codewave.files.git import ask_git
from codewave.files.text import printable
from codewave.files.walk import entries

MAX_FOLDER_ENTRIES = 10_000
MAX_WATCHED_FOLDERS = 2000
MAX_ENTRIES_SCANNED = 20_000
HOLDS_CHANGES = "•"


@dataclass(frozen=True)
class Entry:
    """A row of the tree. One with a `remark` stands for what is left out of its folder."""

    path: Path
    depth: int
    is_folder: bool = False
    remark: str = ""


def visible_entries(folder: Path, unfolded: Set[Path], depth: int = 0) -> Iterator[Entry]:
    paths = itertools.islice(_children(folder), MAX_FOLDER_ENTRIES + 1)
    found = [Entry(path, depth, os.path.isdir(path)) for path in paths]
    for entry in sorted(found[:MAX_FOLDER_ENTRIES], key=_place):
        yield entry
        if entry.is_folder and entry.path in unfolded:
            yield from visible_entries(entry.path, unfolded, depth + 1)
    if len(found) > MAX_FOLDER_ENTRIES:
        yield Entry(folder, depth, remark=f"more than {MAX_FOLDER_ENTRIES:,}")
    elif not found and (remark := _why_empty(folder)):
        yield Entry(folder, depth, remark=remark)


def _children(folder: Path) -> Iterator[Path]:
    """The ignore rules cannot be asked about a path that is not UTF-8, so each such path is listed."""
    if _is_utf8(str(folder)):
        yield from (path for path in entries(folder, 1) if path != folder and _is_utf8(path.name))
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        yield from (Path(entry.path) for entry in listing if not _is_utf8(entry.path))


def _is_utf8(path: str) -> bool:
    return printable(path) == path


def _why_empty(folder: Path) -> str:
    try:
        with os.scandir(folder) as names:
            return "only ignored files" * any(name.name != ".git" for name in names)
    except OSError as error:
        return error.strerror or "cannot be read"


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

    def marks(self) -> dict[Path, str] | None:
        """Git's letter for each changed file or new folder, ! for a conflict, and a dot for those above.

        None if git gives no answer.
        """
        marks: dict[Path, str] = {}
        # With the branch, even a clean tree gives a record.
        options = ("--porcelain", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-unormal")
        if not (status := ask_git(self.root, "status", *options, ".")):
            return None
        for record in filter(None, status.split("\0")[1:]):
            code, path = record[:2], self.root / record[3:].removeprefix(self.prefix)
            marks[path] = "!" if "U" in code or code in ("AA", "DD") else code.strip()[0]
            while (path := path.parent).is_relative_to(self.root) and path not in marks:
                marks[path] = HOLDS_CHANGES
        return marks


def mark_of(path: Path, marks: Mapping[Path, str]) -> str:
    """Git names a new folder, and not what is in it."""
    return marks.get(path) or "?" * any(marks.get(above) == "?" for above in path.parents)
