"""One agent's memory of the files that it read."""

import hashlib
from collections.abc import Callable
from pathlib import Path

Version = bytes


def version_of(data: bytes | None) -> Version:
    """Told by content, so that a touch is no change, and a change within one clock tick is."""
    return b"" if data is None else hashlib.sha256(data).digest()


class SeenFiles:
    """Paths are given with their links resolved. `recall` answers for those that have no note here."""

    def __init__(self, recall: Callable[[Path], Version | None] = lambda _path: None) -> None:
        self._versions: dict[Path, Version] = {}
        self._recall = recall

    def note(self, path: Path, version: Version) -> None:
        self._versions[path] = version

    def version(self, path: Path) -> Version | None:
        return self._versions[path] if path in self._versions else self._recall(path)

    def take(self, which: Callable[[Path], bool] = lambda _path: True) -> dict[Path, Version]:
        """Hands notes over. A thread may add one meanwhile."""
        return {path: self._versions.pop(path) for path in list(self._versions) if which(path)}
