"""Pasted keys. Each is stored for one address, and goes to no other."""

import os

from codewave.config import Folders
from codewave.project.saving import keys_file, read_record, update_record


def stored_key(address: str) -> str | None:
    key = read_record(keys_file(Folders.of(os.sep))).get(address)
    return key if isinstance(key, str) else None


def store_key(address: str, key: str) -> None:
    update_record(keys_file(Folders.of(os.sep)), {address: key})
