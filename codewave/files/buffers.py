"""The text that an editor holds for a file, which may be newer than the file."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import field
from pathlib import Path

from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.disk import read_bytes
from codewave.files.replace import keep_line_ends
from codewave.files.seen import Version, version_of
from codewave.files.text import TextFile

MAX_BUFFER_BYTES = 2_000_000

_PATIENCE_SECONDS = 5


@dataclass
class Buffers:
    """Without `read` there is no editor. It gives None for a file that the editor cannot give."""

    read: Callable[[Path], Awaitable[str | None]] | None = None
    write: Callable[[Path, str], Awaitable[None]] | None = None
    # An editor reloads a changed file a moment late. Until then its text is old, not unsaved.
    _replaced: dict[Path, set[Version]] = field(default_factory=dict, init=False)
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def unsaved(self, path: Path) -> bytes | None:
        """What the file would hold if the person saved it now. None if that would change nothing."""
        if self.read is None:
            return None
        try:
            file = await asyncio.to_thread(_on_disk, path)
        except (FileError, UnicodeError):
            return None
        shown = None
        with contextlib.suppress(TimeoutError):
            shown = await asyncio.wait_for(self.read(path), _PATIENCE_SECONDS)
        return None if shown is None else await asyncio.to_thread(self._newer, path, file, shown)

    @contextlib.asynccontextmanager
    async def held(self, path: Path) -> AsyncIterator[bytes | None]:
        """Gives `unsaved`, and keeps other changes waiting, so that it stays true."""
        async with self._lock:
            yield await self.unsaved(path)

    async def replace(self, path: Path, unsaved: bytes, written: bytes) -> None:
        """Tells the editor that its unsaved text went into the file, with a change."""
        self._replaced[path].add(_version(unsaved.decode("utf-8-sig")))
        if self.write:
            with contextlib.suppress(TimeoutError):
                text = written.decode("utf-8-sig", "replace")
                await asyncio.wait_for(self.write(path, text), _PATIENCE_SECONDS)

    def _newer(self, path: Path, file: TextFile, shown: str) -> bytes | None:
        shown = shown.removeprefix("\ufeff").encode(errors="replace").decode()
        in_file, in_editor = _version(file.text), _version(shown)
        replaced = self._replaced.setdefault(path, set())
        if in_editor == in_file:
            replaced.clear()
        replaced.add(in_file)
        if in_editor in replaced or _is_misread(file.text, shown):
            return None
        return file.encode(keep_line_ends(file.text, shown))


def _is_misread(text: str, shown: str) -> bool:
    """An editor that took UTF-8 for a code page has other characters in place of all that is not ASCII."""
    in_file, in_editor = ({sign for sign in set(side) if not sign.isascii()} for side in (text, shown))
    return bool(in_file and in_editor) and in_file.isdisjoint(in_editor)


def _on_disk(path: Path) -> TextFile:
    """Only UTF-8: an editor may have taken another encoding differently, and that is no change."""
    data = read_bytes(path) or b""
    if len(data) > MAX_BUFFER_BYTES:
        raise FileError(f"{path} is too large to ask the editor for.")
    data.decode()
    return TextFile.decode(data, path)


def _version(text: str) -> Version:
    return version_of(re.sub(r"\r\n?", "\n", text).encode())
