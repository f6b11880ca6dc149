"""What was typed at the prompt, across runs."""

import asyncio
import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from codewave.config import Folders

MAX_ENTRY_CHARACTERS = 100_000
MAX_FILE_BYTES = 1_000_000


def history_file(folders: Folders) -> Path:
    """The format's version is in the name, because the file's beginning is cut off as it grows."""
    return folders.state / "history" / f"{folders.sessions.name}.v1.jsonl"


class History:
    """One JSON string a line. A file that cannot be used costs only the memory of earlier runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: list[str] = []
        self._steps_back = 0
        self._draft = ""
        self._disk = ThreadPoolExecutor(1, "history")

    async def load(self) -> None:
        self._entries[:0] = await asyncio.wrap_future(self._disk.submit(self._read))

    async def close(self) -> None:
        await asyncio.to_thread(self._disk.shutdown)

    def add(self, text: str) -> None:
        self._steps_back = 0
        if text.strip() and self._entries[-1:] != [text]:
            self._entries.append(text)
            if len(text) <= MAX_ENTRY_CHARACTERS:
                self._disk.submit(self._append, text)

    def earlier(self, current: str) -> str | None:
        if self._steps_back == len(self._entries):
            return None
        if not self._steps_back:
            self._draft = current
        self._steps_back += 1
        return self._entries[-self._steps_back]

    def later(self) -> str | None:
        if not self._steps_back:
            return None
        self._steps_back -= 1
        return self._entries[-self._steps_back] if self._steps_back else self._draft

    def _read(self) -> list[str]:
        entries = []
        with contextlib.suppress(OSError):
            data = self._path.read_bytes()
            if len(data) > MAX_FILE_BYTES:
                data = data[-MAX_FILE_BYTES // 2 :].partition(b"\n")[2]
                self._path.write_bytes(data)
            for line in data.splitlines():
                with contextlib.suppress(ValueError):
                    entries.append(json.loads(line))
        return [entry for entry in entries if isinstance(entry, str)]

    def _append(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
                # The newline goes first, so that a line torn by a crash spoils no later one.
                file.write("\n" + json.dumps(text))
