"""What was typed at the prompt, across runs."""

import asyncio
import contextlib
import json
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from codewave.base.redaction import redact_text
from codewave.config import Folders
from codewave.errors import FileError
from codewave.files.disk import write_bytes

MAX_ENTRY_CHARACTERS = 100_000
MAX_FILE_BYTES = 1_000_000


def history_file(folders: Folders) -> Path:
    """The format's version is in the name, because the file's beginning is cut off as it grows."""
    return folders.state / "history" / f"{folders.sessions.name}.v1.jsonl"


class History:
    """One JSON string a line, without `secrets`. What cannot be written is tried again with the next."""

    def __init__(self, path: Path, secrets: Callable[[], Collection[str]] = tuple) -> None:
        self._path, self._secrets = path, secrets
        self._unwritten: list[str] = []
        self._entries: list[str] = []
        self._steps_back = 0
        self._draft = ""
        self._disk = ThreadPoolExecutor(1, "history")

    @property
    def draft(self) -> str:
        """What the box held before an earlier prompt took its place."""
        return self._draft if self._steps_back else ""

    async def load(self) -> None:
        self._entries[:0] = await asyncio.wrap_future(self._disk.submit(self._read, self._secrets()))

    async def close(self) -> None:
        self._disk.submit(self._append)
        await asyncio.to_thread(self._disk.shutdown)

    def add(self, text: str) -> None:
        """A draft that gave way to an earlier prompt is added too, or it would be gone."""
        draft, self._steps_back = self.draft, 0
        for entry in (draft, text):
            if entry.strip() and self._entries[-1:] != [entry]:
                self._entries.append(entry)
                if len(entry) <= MAX_ENTRY_CHARACTERS:
                    self._disk.submit(self._append, redact_text(entry, self._secrets()))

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

    def _read(self, secrets: Collection[str]) -> list[str]:
        """Also rids the file of its older half when that is due, and of any key."""
        entries: list[str] = []
        with contextlib.suppress(OSError, FileError):
            data = self._path.read_bytes()
            if too_large := len(data) > MAX_FILE_BYTES:
                data = data[-MAX_FILE_BYTES // 2 :].partition(b"\n")[2]
            stored = []
            for line in data.splitlines():
                with contextlib.suppress(ValueError):
                    if isinstance(entry := json.loads(line), str):
                        stored.append(entry)
            entries = [redact_text(entry, secrets) for entry in stored]
            self._path.chmod(0o600)
            if too_large or entries != stored:
                write_bytes(self._path, _lines(entries))
        return entries

    def _append(self, *texts: str) -> None:
        self._unwritten += texts
        if not self._unwritten:
            return
        with contextlib.suppress(OSError):
            for folder in (self._path.parent.parent, self._path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
                file.write(_lines(self._unwritten))
            self._unwritten.clear()


def _lines(entries: list[str]) -> bytes:
    """The newline goes first, so that a line torn by a crash spoils no later one."""
    return "".join("\n" + json.dumps(entry) for entry in entries).encode()
