"""The files that hold unsent prompts: one for each app, locked for as long as that app lives."""

import contextlib
import fcntl
import json
import os
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel

from codewave.config import Folders

_SUFFIX = ".v1.json"  # The name carries the format's version.


class _Stored(BaseModel):
    """The text is the pieces, joined. A paste that shows as a label is a piece of its own."""

    pieces: list[str]


def unsent_folder(folders: Folders) -> Path:
    return folders.state / "unsent" / folders.sessions.name


class UnsentStore:
    """Every call blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: list[Path] = []
        self._path = folder / f"{os.urandom(6).hex()}{_SUFFIX}"
        self._locked: dict[Path, BinaryIO] = {}
        self._kept: list[str] = []

    def adopt(self) -> list[str]:
        """Takes over what apps that have ended left behind. Their files stay until `keep` succeeds."""
        pieces: list[str] = []
        for path in sorted(self.folder.glob(f"*{_SUFFIX}")):
            try:
                with contextlib.ExitStack() as unless_adopted:
                    file = unless_adopted.enter_context(path.open("r+b"))
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # Its app may have replaced it, and so let go of it, since it was opened.
                    if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                        pieces += ["\n"] * bool(pieces) + _Stored.model_validate(json.load(file)).pieces
                        self._path, self._locked[path] = path, file
                        unless_adopted.pop_all()
            except (BlockingIOError, FileNotFoundError):
                continue
            except (OSError, ValueError):
                self.damaged.append(path)
        self._kept = pieces
        return pieces

    def keep(self, pieces: list[str]) -> None:
        """Raises OSError, and then what was stored before is still there."""
        if pieces and pieces == self._kept and all(path.exists() for path in self._locked):
            return
        if pieces:
            self._write(json.dumps({"pieces": pieces}).encode())
        for path in [path for path in self._locked if not pieces or path != self._path]:
            path.unlink(missing_ok=True)
            self._locked.pop(path).close()
        self._kept = pieces

    def close(self) -> None:
        while self._locked:
            self._locked.popitem()[1].close()

    def _write(self, data: bytes) -> None:
        for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        fresh = self._path.with_suffix(".tmp")
        with contextlib.ExitStack() as on_failure:
            descriptor = os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            on_failure.callback(fresh.unlink, missing_ok=True)
            file = on_failure.enter_context(open(descriptor, "wb"))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(data)
            file.flush()
            fresh.replace(self._path)
            on_failure.pop_all()
        if replaced := self._locked.get(self._path):
            replaced.close()
        self._locked[self._path] = file
