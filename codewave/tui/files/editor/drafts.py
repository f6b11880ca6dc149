"""Keeps unsaved text when the app ends without the chance to ask, as when its terminal closes."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

_SUFFIX = ".v1.json"  # The name carries the format's version.
_UNREADABLE = (OSError, ValueError, TypeError, KeyError)


class Draft(NamedTuple):
    """`base` is the text that the edits began from."""

    base: str
    text: str


class Drafts:
    """Every call blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, path: Path, draft: Draft) -> None:
        with contextlib.suppress(OSError):  # Nobody is left to tell.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(path).write_text(json.dumps({"path": str(path), **draft._asdict()}), encoding="ascii")

    def find(self, path: Path) -> Draft | None:
        try:
            stored = json.loads(self._file(path).read_bytes())
            return Draft(stored["base"], stored["text"])
        except _UNREADABLE:
            return None

    def paths_within(self, root: Path) -> list[Path]:
        paths = []
        for file in self._folder.glob(f"*{_SUFFIX}"):
            with contextlib.suppress(*_UNREADABLE):
                paths.append(Path(json.loads(file.read_bytes())["path"]))
        return sorted(path for path in paths if path.is_relative_to(root))

    def drop(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            self._file(path).unlink()

    def _file(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}{_SUFFIX}"
