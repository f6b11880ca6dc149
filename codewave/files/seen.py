"""One agent's memory of the files that it read."""

import hashlib
from pathlib import Path

Version = bytes


def version_of(data: bytes | None) -> Version:
    """Told by content, so that a touch is no change, and a change within one clock tick is."""
    return b"" if data is None else hashlib.sha256(data).digest()


class SeenFiles:
    """Paths are given with their links resolved."""

    def __init__(self) -> None:
        self._versions: dict[Path, Version] = {}

    def note(self, path: Path, version: Version) -> None:
        self._versions[path] = version

    def version(self, path: Path) -> Version | None:
        return self._versions.get(path)
