"""The rules that "always" saved. They lie outside the project, so that a clone cannot bring any."""

import fcntl
import json
from collections.abc import Iterable
from pathlib import Path

from codewave.config import read_definition
from codewave.errors import FileError, UsageError
from codewave.files.disk import write_bytes

_VERSION = 1


def load_rules(path: Path) -> list[str]:
    if not path.exists():
        return []
    try:
        content = json.loads(read_definition(path))
    except (UsageError, ValueError, RecursionError):
        content = None
    match content:
        case {"version": version, "allow": [*rules]} if version == _VERSION:
            return [str(rule) for rule in rules]
        case {"version": int(version)} if version > _VERSION:
            raise FileError(f"{path} was saved by a newer CodeWave.", "Upgrade to use its approvals.")
    raise FileError(f"The saved approvals in {path} cannot be read.", "Correct or remove the file.")


def save_rules(path: Path, rules: Iterable[str]) -> None:
    """Adds to those on disk, which another window may have added to."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            content = {"version": _VERSION, "allow": list(dict.fromkeys([*load_rules(path), *rules]))}
            write_bytes(path, json.dumps(content, indent=2).encode() + b"\n")
    except OSError as error:
        raise FileError(f"Cannot save {path}: {error.strerror}.", "Check its folder.") from None
