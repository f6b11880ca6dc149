"""Keeps unsaved text when the app ends without the chance to ask, as when its terminal closes."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple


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
            self._file(path).write_text(json.dumps(draft._asdict()), encoding="ascii")

    def find(self, path: Path) -> Draft | None:
        try:
            return Draft(**json.loads(self._file(path).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def drop(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            self._file(path).unlink()

    def _file(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.json"
