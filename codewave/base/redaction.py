"""Keeps keys out of what is stored."""

import os
from collections.abc import Collection

MARK = "[redacted key]"


def redact(data: bytes, secrets: Collection[str]) -> bytes:
    for secret in sorted(map(os.fsencode, secrets), key=len, reverse=True):  # One may hold another.
        # Most output lacks one of a key's characters, which is 10 to 100 times quicker to find out.
        if all(byte in data for byte in secret):
            data = data.replace(secret, MARK.encode())
    return data


def redact_text(text: str, secrets: Collection[str]) -> str:
    return redact(text.encode(errors="surrogatepass"), secrets).decode(errors="surrogatepass")


class StreamRedactor:
    """Holds back an ending that could be the start of a key, until more comes or it is flushed."""

    def __init__(self, secrets: Collection[str]) -> None:
        self.held = b""
        self.look_for(secrets)

    def look_for(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        starts = (whole[:n] for whole in map(os.fsencode, secrets) for n in range(1, len(whole)))
        self._starts = tuple(sorted(starts, key=len, reverse=True))

    def feed(self, data: bytes) -> bytes:
        data, self.held = redact(self.held + data, self._secrets), b""
        if data.endswith(self._starts):
            self.held = next(start for start in self._starts if data.endswith(start))
        return data.removesuffix(self.held)

    def flush(self) -> bytes:
        data, self.held = self.held, b""
        return data
