"""Follows a folder that is renamed or moved."""

import contextlib
import fcntl
import os
import sys
import weakref
from pathlib import Path


class HeldFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._descriptor = path, -1
        with contextlib.suppress(OSError):
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            weakref.finalize(self, os.close, self._descriptor)

    def moved_to(self) -> Path | None:
        """None while its path leads to a folder, and if it was deleted or went to another disk."""
        if os.path.isdir(self.path):
            return None
        with contextlib.suppress(OSError, ValueError):
            if sys.platform == "darwin":
                now = os.fsdecode(fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
            else:
                now = os.readlink(f"/proc/self/fd/{self._descriptor}")
            if os.path.samestat(os.stat(now), os.fstat(self._descriptor)):
                return Path(now)
        return None
