"""Finds the files that may have to be hidden or read-only, and lists a folder again only if it changed."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from codewave.errors import UsageError
from codewave.files.secrets import is_secret
from codewave.permissions.sandbox.places import CONFIGURING, REPOSITORIES

MAX_FOLDERS = 50_000

# Published code, in which a key is a sample. Known by name alone: a command could add a marker anywhere.
_DEPENDENCIES = ("node_modules", "site-packages", "__pycache__")
# A second change within one tick of a file system's clock leaves the same time.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000

Kind = Literal["suspect", "read-only", "unreadable"]


@dataclass(frozen=True, slots=True)
class _Listing:
    stamp: tuple[int, int] | None
    folders: tuple[str, ...]
    found: tuple[tuple[Kind, str], ...]


class Search:
    """`is_unread` and `is_unwritten` say whether a rule matches a path, and must not change their mind."""

    def __init__(self, is_unread: Callable[[str], bool], is_unwritten: Callable[[str], bool]) -> None:
        self._is_unread, self._is_unwritten = is_unread, is_unwritten
        self._listings: dict[str, _Listing] = {}

    def within(self, folder: str) -> tuple[tuple[Kind, str], ...]:
        return self._listing(folder).found

    def below(self, top: str, skipped: Collection[str]) -> Iterator[tuple[Kind, str]]:
        pending = [top]
        for _ in range(MAX_FOLDERS):
            listing = self._listing(pending.pop())
            if listing.found:
                yield from listing.found
            if listing.folders:
                pending += [folder for folder in listing.folders if folder not in skipped]
            if not pending:
                return
        raise UsageError(
            f"The sandbox cannot search {top} for secret files: it has more than {MAX_FOLDERS:,} folders.",
            "Open a smaller folder, or list the large ones in sandbox.hidden.",
        )

    def _listing(self, folder: str) -> _Listing:
        try:
            status = os.lstat(folder)
            # Unlike the time of modification, a command cannot set this one back.
            stamp = (status.st_ino, status.st_ctime_ns)
            if (known := self._listings.get(folder)) and known.stamp == stamp:
                return known
            tick = _TICK_NS if status.st_ctime_ns % 1_000_000 else _COARSE_TICK_NS
            listing = self._read(folder, stamp if time.time_ns() - status.st_ctime_ns > tick else None)
        except (FileNotFoundError, NotADirectoryError):
            return _Listing(None, (), ())
        except OSError:
            return _Listing(None, (), (("unreadable", folder),))
        if len(self._listings) > 2 * MAX_FOLDERS:
            self._listings.clear()
        self._listings[folder] = listing
        return listing

    def _read(self, folder: str, stamp: tuple[int, int] | None) -> _Listing:
        os.stat(f"{folder}/.")  # A folder that can be listed but not entered keeps its keys from us.
        folders: list[str] = []
        found: list[tuple[Kind, str]] = []
        configures = not CONFIGURING.isdisjoint(folder.split("/")[-2:])
        with os.scandir(folder) as entries:
            for entry in entries:
                path, name, is_folder = entry.path, entry.name, entry.is_dir(follow_symlinks=False)
                if name in CONFIGURING or self._is_unwritten(path) or (configures and entry.is_symlink()):
                    found.append(("read-only", path))
                if self._is_unread(path) or (not is_folder and is_secret(Path(path))):
                    found.append(("suspect", path))
                if is_folder and name not in _DEPENDENCIES and name not in REPOSITORIES:
                    folders.append(path)
        return _Listing(stamp, tuple(folders), tuple(found))
