"""Closes the state folder to other users, whatever made it and under whichever umask."""

import contextlib
import os
import stat
from pathlib import Path

from codewave.config import Folders

# The folder may hold a person's own files too, whose modes are theirs to choose.
_OURS = ("projects", "history", "unsaved", "unsent", "approvals", "apps", "keys.json", "trust.json")
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_state_private(folders: Folders) -> None:
    """Blocks. A folder that cannot be used is reported by whatever next saves in it."""
    state = folders.state
    with contextlib.suppress(OSError):
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = state.stat().st_mode
        holds_more = any(
            Path(inner).is_relative_to(state) for inner in (folders.project, os.path.expanduser("~"))
        )
        if mode & _OTHERS and not mode & stat.S_ISVTX and not holds_more:
            state.chmod(stat.S_IMODE(mode) & ~_OTHERS)
    for name in _OURS:
        _close(state / name, always_enter=True)


def _close(path: Path, always_enter: bool = False) -> None:
    """Enters only the folders that were open, so that a launch does not visit every session."""
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if was_open := mode & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
        if stat.S_ISDIR(mode) and (was_open or always_enter):
            for entry in path.iterdir():
                _close(entry)
