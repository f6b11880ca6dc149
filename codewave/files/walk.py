"""Lists a project's files as its ignore files would have it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from codewave.files.text import printable

REPOSITORY_FOLDERS = (".git", ".hg", ".svn", ".jj")

Kind = Literal[
    "file",
    "link",
    "special",
    "ignored file",
    "folder",
    "ignored folder",
    "linked folder",
    "unreadable folder",
]


def walk(folder: Path, stopped: Callable[[], bool] = lambda: False) -> Iterator[Path]:
    """Files and links, hidden ones too, in no set order. It enters no linked or unreadable folder."""
    return (Path(path) for path, kind in survey(folder, stopped) if kind in ("file", "link"))


def entries(
    folder: Path, depth: int | None = None, stopped: Callable[[], bool] = lambda: False
) -> Iterator[Path]:
    """As `walk`, with the folders, `folder` among them."""
    import rignore

    real = Path(os.path.realpath(folder))
    found = rignore.walk(
        folder,
        max_depth=depth,
        ignore_hidden=False,
        # Outside a repository ignore files count too; inside one, those above it do not.
        require_git=any((above / ".git").exists() for above in (real, *real.parents)),
        # Not a filter function: that prints to stderr for a name that is not UTF-8.
        overrides=[f"!{name}" for name in REPOSITORY_FOLDERS],
    )
    while not stopped():
        try:
            path = next(found, None)
            if path is None:
                return
            yield path
        except (OSError, ValueError):
            continue


def survey(top: Path, stopped: Callable[[], bool]) -> Iterator[tuple[str, Kind]]:
    """What `entries` gives below `top`, names that are not UTF-8, and each place at which it stops."""
    pending: list[tuple[str, set[str] | None]] = [(str(top), None)]
    while pending and not stopped():
        folder, kept = pending.pop()
        try:
            with os.scandir(folder) as listing:
                found = list(listing)
            kept = _not_ignored(folder, stopped) if kept is None else kept
            for entry in found:
                # The library cannot give such a name, so it counts as not ignored and is walked afresh.
                odd = not _is_utf8(entry.name)
                kind = _kind(entry, ignored=not odd and entry.path not in kept)
                if kind == "folder":
                    pending.append((entry.path, None if odd else kept))
                yield entry.path, kind
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield folder, "unreadable folder"


def _kind(entry: os.DirEntry[str], ignored: bool) -> Kind:
    if entry.is_symlink() and os.path.isdir(entry):
        return "linked folder"
    if entry.is_dir(follow_symlinks=False):
        return "ignored folder" if ignored else "folder"
    if ignored:
        return "ignored file"
    return "link" if entry.is_symlink() else "file" if entry.is_file() else "special"


def _not_ignored(folder: str, stopped: Callable[[], bool]) -> set[str]:
    if _is_utf8(folder):
        return set(map(str, entries(Path(folder), None, stopped)))
    # Linux, which allows such names, has another name for each open folder.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        alias = f"/proc/self/fd/{descriptor}"
        return {folder + str(path).removeprefix(alias) for path in entries(Path(alias), None, stopped)}
    finally:
        os.close(descriptor)


def _is_utf8(name: str) -> bool:
    return name.isascii() or printable(name) == name
