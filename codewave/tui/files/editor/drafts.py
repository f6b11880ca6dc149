"""Stores unsaved text, for when the app ends without the chance to ask.

A running app locks its drafts, so that another one neither takes nor replaces them.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

_SUFFIX = ".v1.json"  # The name carries the format's version.
_UNREADABLE = (OSError, ValueError, TypeError, KeyError)


class Draft(NamedTuple):
    """`base` is the text that the edits began from."""

    base: str
    text: str


class _Held(NamedTuple):
    file: Path
    descriptor: int


class Drafts:
    """Every call blocks. `project` is where a draft of a file outside any project comes back."""

    def __init__(self, folder: Path, project: Path | None = None) -> None:
        self._folder, self._project = folder, project
        self._held: dict[Path, _Held] = {}

    def keep(self, path: Path, draft: Draft) -> None:
        """Raises `OSError`, and then the earlier draft is whole."""
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.chmod(0o700)
        descriptor, name = tempfile.mkstemp(".tmp", _stem(path) + ".", self._folder)
        earlier = self._held.get(path)
        file = earlier.file if earlier else Path(name).with_suffix(_SUFFIX)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            with open(descriptor, "w", encoding="ascii", closefd=False) as stream:
                stream.write(
                    json.dumps({"path": str(path), "project": str(self._project), **draft._asdict()})
                )
            os.fsync(descriptor)
            os.replace(name, file)
        except OSError:
            os.close(descriptor)
            Path(name).unlink(missing_ok=True)
            raise
        self._held[path] = _Held(file, descriptor)
        if earlier:
            os.close(earlier.descriptor)

    def find(self, path: Path) -> Draft | None:
        """Takes over a draft that no running app has."""
        for file in sorted(self._folder.glob(f"{_stem(path)}*{_SUFFIX}")):
            with contextlib.suppress(*_UNREADABLE), file.open("rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                stored = json.load(stream)
                draft = Draft(str(stored["base"]), str(stored["text"]))
                self._held[path] = _Held(file, os.dup(stream.fileno()))
                with contextlib.suppress(OSError):
                    file.chmod(0o600)
                return draft
        return None

    def paths_within(self, root: Path) -> list[Path]:
        """The files whose drafts wait for this project."""
        paths = set()
        for file in self._folder.glob(f"*{_SUFFIX}"):
            with contextlib.suppress(*_UNREADABLE), file.open("rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                stored = json.load(stream)
                if (path := Path(stored["path"])).is_relative_to(root) or stored["project"] == str(root):
                    paths.add(path)
        return sorted(paths)

    def has(self, path: Path) -> bool:
        return path in self._held and self._held[path].file.exists()

    def drop(self, path: Path) -> None:
        if held := self._held.pop(path, None):
            with contextlib.suppress(OSError):
                held.file.unlink()
            os.close(held.descriptor)

    def release(self) -> None:
        """Leaves the drafts to the next launch."""
        while self._held:
            os.close(self._held.popitem()[1].descriptor)


def _stem(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
