"""Keeps the SDK's OAuth records among the models' keys, and so under all that guards those."""

import asyncio
import fcntl
import math
import time
from pathlib import Path
from typing import Any

from mcp.client.oauth import StoredTokens, StoreKey

from codewave.base.credentials import SHORTEST_SECRET
from codewave.base.locks import make_private_folder, open_private
from codewave.project.saving import read_record, update_record

_PREFIX = "mcp-oauth/"
# Of about three renewals. Each secret slows down every log.
_SECRETS_KEPT = 8


class TokenStore:
    """The SDK names a record by the server's exact address, and agrees with other processes on who renews it.

    `secrets` are the latest that passed through.
    """

    def __init__(self, path: Path) -> None:
        self.secrets: tuple[str, ...] = ()
        self._path = path

    async def get(self, key: StoreKey, /) -> str | None:
        value = _value((await asyncio.to_thread(read_record, self._path)).get(f"{_PREFIX}{key}"))
        self._note(key, value)
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        self._note(key, value)
        return await asyncio.to_thread(self._swap, f"{_PREFIX}{key}", expected, value, ttl)

    def _swap(self, name: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        make_private_folder(str(self._path.parent))
        with open(self._path.with_suffix(".lock"), "wb", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            entries = read_record(self._path)
            if _value(entries.get(name)) != expected:
                return False
            expired = [each for each in entries if each.startswith(_PREFIX) and not _value(entries[each])]
            entry = value and {"value": value, "until": ttl and time.time() + ttl}
            update_record(self._path, {**dict.fromkeys(expired), name: entry})
        return True

    def _note(self, key: StoreKey, value: str | None) -> None:
        try:
            tokens = (
                StoredTokens.model_validate_json(value).tokens if value and key.kind == "tokens" else None
            )
        except ValueError:  # The SDK takes it for no login.
            return
        if tokens:
            found = (tokens.access_token, tokens.refresh_token, tokens.client and tokens.client.client_secret)
            latest = [each for each in found if each and len(each) >= SHORTEST_SECRET]
            self.secrets = tuple(dict.fromkeys([*latest, *self.secrets]))[:_SECRETS_KEPT]


def _value(entry: Any) -> str | None:
    match entry:
        case {"value": str(value), "until": float() | None as until} if time.time() < (until or math.inf):
            return value
    return None
