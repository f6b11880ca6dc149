"""Keeps the model's key out of what is stored."""

from collections.abc import Collection

MARK = "[redacted key]"


def redact(data: bytes, secrets: Collection[str]) -> bytes:
    for secret in map(str.encode, secrets):
        # Most output lacks one of a key's characters, which is 10 to 100 times quicker to find out.
        if all(byte in data for byte in secret):
            data = data.replace(secret, MARK.encode())
    return data


def redact_text(text: str, secrets: Collection[str]) -> str:
    return redact(text.encode(errors="surrogatepass"), secrets).decode(errors="surrogatepass")


class StreamRedactor:
    """Holds back an ending that could be the start of a key, until more comes or it is flushed."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        starts = (secret.encode()[:n] for secret in secrets for n in range(1, len(secret)))
        self._starts = tuple(sorted(starts, key=len, reverse=True))
        self.held = b""

    def feed(self, data: bytes) -> bytes:
        data, self.held = redact(self.held + data, self._secrets), b""
        if data.endswith(self._starts):
            self.held = next(start for start in self._starts if data.endswith(start))
        return data.removesuffix(self.held)

    def flush(self) -> bytes:
        data, self.held = self.held, b""
        return data
