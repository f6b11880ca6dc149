"""One open file: what is typed, what it was read from, and what the disk has now."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from codewave.errors import FileError
from codewave.files.text import printable
from codewave.protocol.languages import Document
from codewave.protocol.requests import InView, SaveFile
from codewave.tui.files.editor.area import CodeArea
from codewave.tui.files.editor.disk_text import DiskText, read_for_editing, undisguised
from codewave.tui.files.editor.drafts import Draft
from codewave.tui.files.editor.encodings import recast

# What the disk holds where that is not what was read, or why it cannot be loaded.
Rival = DiskText | FileError | None
Write = Callable[[SaveFile], Awaitable[bool]]


class Buffer:
    def __init__(self, path: Path, source: DiskText, write: Write) -> None:
        self.path, self.source, self._write = path, source, write
        self._lock = asyncio.Lock()  # A look at the disk must not take a save under way for a rival.
        self.area = CodeArea(path, source.text)
        self.rival: Rival = None
        self.is_read_only = False

    @property
    def is_dirty(self) -> bool:
        return self.area.text != self.source.text

    @property
    def is_missing(self) -> bool:
        return isinstance(disk := self.rival or self.source, DiskText) and disk.data is None

    @property
    def is_contested(self) -> bool:
        """Whether saving would overwrite someone else's work."""
        return self.rival is not None and not self.is_missing

    @property
    def draft(self) -> Draft:
        return Draft("" if self.source.data is None else self.source.text, self.area.text)

    @property
    def document(self) -> Document:
        return Document(self.path, printable(undisguised(self.area.text)))

    @property
    def in_view(self) -> InView:
        if self.area.selection.is_empty:
            return InView(self.path)
        return InView(self.path, min(self.area.selection)[0] + 1, undisguised(self.area.selected_text))

    def resume(self, draft: Draft) -> None:
        if draft.text != (source := self.source).text:
            self.area.become(draft.text)
        if draft.base != source.text != draft.text and source.data is not None:
            # The version that the edits began from is gone, so whatever is on disk is a rival.
            self.source, self.rival = replace(source, data=None), source

    async def take_encoding(self, encoding: str) -> None:
        """What came from the file is read anew, and what was typed stays."""
        typed = None
        while typed != self.area.text:  # Keys may come meanwhile.
            typed = self.area.text
            source, text = await asyncio.to_thread(recast, self.source, typed, encoding, self.path)
        self.source = source
        if text != typed:
            self.area.become(text)
            self.area.history.clear()  # Undoing would bring the misread text back, to be saved as such.

    async def look_at_mode(self) -> None:
        self.is_read_only = await asyncio.to_thread(_is_read_only, self.path)

    async def check(self) -> None:
        """A clean buffer takes what is on disk."""
        await self.look_at_mode()
        async with self._lock:
            self.rival = rival = await asyncio.to_thread(self._rival)
        if isinstance(rival, DiskText) and (not self.is_dirty or rival.text == self.area.text):
            self.take_rival()

    def take_rival(self) -> None:
        if isinstance(self.rival, DiskText) and self.rival.data is not None:
            self.source, self.rival = self.rival, None
            if self.area.text != self.source.text:
                self.area.become(self.source.text)

    async def save(self, over: Rival = None) -> bool:
        """Writes nothing, and gives False, if the disk has a rival other than `over`."""
        async with self._lock:
            edited = await asyncio.to_thread(self.source.edited, self.area.text)
            while True:  # The write is refused if the disk has changed since this look.
                self.rival = await asyncio.to_thread(self._rival)
                if self.is_contested and not _same(self.rival, over):
                    return False
                seen = self.rival or self.source
                versions = (
                    (hashlib.sha256(seen.data or b"").hexdigest(),) if isinstance(seen, DiskText) else None
                )
                if await self._write(SaveFile(self.path, edited.data or b"", versions)):
                    break
            self.source, self.rival = edited, None
        return True

    def _rival(self) -> Rival:
        try:
            data = read_for_editing(self.path)
            return None if data == self.source.data else DiskText.of(data, self.path, self.source.file)
        except FileError as error:
            return error


def _is_read_only(path: Path) -> bool:
    return os.access(path, os.F_OK) and not os.access(path, os.W_OK)


def _same(one: object, other: object) -> bool:
    return one == other or (isinstance(one, FileError) and isinstance(other, FileError))
