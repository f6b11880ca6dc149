"""What a person has let a project do, short of trusting its settings. Every call blocks."""

import contextlib
from pathlib import Path

from codewave.config import Folders
from codewave.errors import FileError, Grant
from codewave.project.saving import read_record, update_record


def granted(folders: Folders, grant: Grant) -> bool | None:
    """None if it was never offered."""
    with contextlib.suppress(FileError):
        if isinstance(answer := read_record(_file(folders)).get(grant), bool):
            return answer
    return None


def remember_grant(folders: Folders, grant: Grant, is_granted: bool) -> None:
    update_record(_file(folders), {grant: is_granted})


def _file(folders: Folders) -> Path:
    return folders.state / "approvals" / f"{folders.sessions.name}.grants.json"
