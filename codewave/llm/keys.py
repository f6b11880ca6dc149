"""Pasted keys. Each is stored for one address, and goes to no other."""

import os
from pathlib import Path

from codewave.config import Folders
from codewave.project.saving import read_record, update_record


def keys_file() -> Path:
    """In the state folder, since people publish their settings folder. It is the same for every project."""
    return Folders.of(os.sep).state / "keys.json"


def stored_key(address: str) -> str | None:
    key = read_record(keys_file()).get(address)
    return key if isinstance(key, str) else None


def store_key(address: str, key: str) -> None:
    update_record(keys_file(), address, key)
