"""Keeps keys out of what is stored."""

import functools
import json
import os
from collections.abc import Collection

MARK = "[redacted key]"


def redact(data: bytes, secrets: Collection[str]) -> bytes:
    for form in _forms(frozenset(secrets)):
        # Most output lacks one of a key's characters, which is 10 to 100 times quicker to find out.
        if all(byte in data for byte in form):
            data = data.replace(form, MARK.encode())
    return data


def redact_text(text: str, secrets: Collection[str]) -> str:
    return redact(text.encode(errors="surrogatepass"), secrets).decode(errors="surrogatepass")


class StreamRedactor:
    """Holds back an ending that could be the start of a key, until more comes or it is flushed."""

    def __init__(self, secrets: Collection[str]) -> None:
        self.secrets = secrets
        self.held = b""

    def feed(self, data: bytes) -> bytes:
        data = redact(self.held + data, self.secrets)
        starts = (_start_at_end(data, form) for form in _forms(frozenset(self.secrets)))
        self.held = max(starts, key=len, default=b"")
        return data.removesuffix(self.held)

    def flush(self) -> bytes:
        data, self.held = self.held, b""
        return data


@functools.lru_cache(4)
def _forms(secrets: frozenset[str]) -> list[bytes]:
    """As they are, in JSON, and in a JSON file that is quoted in JSON. A long one may hold a shorter."""
    forms = set(secrets)
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
    return sorted(map(os.fsencode, forms), key=len, reverse=True)


def _start_at_end(data: bytes, secret: bytes) -> bytes:
    place = max(-1, len(data) - len(secret))
    while (place := data.find(secret[:1], place + 1)) >= 0:
        if secret.startswith(data[place:]):
            return data[place:]
    return b""
