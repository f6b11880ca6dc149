"""A host's way to the buffers of the editors among its clients."""

import asyncio
from pathlib import Path

from codewave.events import new_id
from codewave.files.buffers import Buffers
from codewave.host.attachment import Attachment
from codewave.protocol.buffers import BufferWanted


class Editors:
    """The newest is asked, since an older one may be a window whose link has dropped."""

    def __init__(self) -> None:
        self.buffers = Buffers(write=self._write)
        self._offering: list[Attachment] = []
        self._answers: dict[str, asyncio.Future[str | None]] = {}

    def add(self, attachment: Attachment) -> None:
        self._offering.append(attachment)
        self.buffers.read = self._ask

    def remove(self, attachment: Attachment) -> None:
        self._offering = [other for other in self._offering if other is not attachment]
        if not self._offering:
            self.buffers.read = None
            for wanted_id in self._answers:
                self.answer(wanted_id, None)

    def answer(self, wanted_id: str, text: str | None) -> None:
        if (answer := self._answers.get(wanted_id)) and not answer.done():
            answer.set_result(text)

    async def _write(self, path: Path, text: str) -> None:
        await self._ask(path, text)

    async def _ask(self, path: Path, text: str | None = None) -> str | None:
        if not self._offering:
            return None
        wanted = BufferWanted(new_id(), path, text)
        answer = self._answers[wanted.id] = asyncio.Future[str | None]()
        self._offering[-1].tell(wanted)
        try:
            return await answer
        finally:
            del self._answers[wanted.id]
