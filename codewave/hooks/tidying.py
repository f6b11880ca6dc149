"""Lets hooks change files, as formatters do, without standing in the agent's way."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from codewave.agent.file_memory import FileMemory
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.disk import read_bytes
from codewave.files.seen import Version, version_of
from codewave.files.writer import FileWriter


@dataclass(frozen=True)
class Tidying:
    """What changes inside `writing` counts as the agent's work, which a rewind undoes."""

    files: FileMemory
    writer: FileWriter
    writing: Callable[[], AbstractAsyncContextManager[None]]

    @contextlib.asynccontextmanager
    async def allowed(self, written: Path | None = None) -> AsyncIterator[list[Path]]:
        """Afterwards the list has the files, of those that the model knows, that changed meanwhile.

        An edit of one then goes through. It may overwrite only the one that it has just `written`, since a
        change to another might be the person's.
        """
        changed: list[Path] = []
        before = await asyncio.to_thread(_versions, {*self.files.paths(), *filter(None, [written])})
        async with self.writing():
            yield changed
        for path, version in (await asyncio.to_thread(_versions, before)).items():
            if version != before[path]:
                changed.append(path)
                self.writer.adopt(path, before[path], version)
                for seen in (self.files.for_tools, self.files.for_overwriting):
                    if path == written and seen.version(path) == before[path]:
                        self.files.for_tools.note(path, version)
                        self.files.for_overwriting.note(path, version)


def _versions(paths: Iterable[Path]) -> dict[Path, Version]:
    versions = {}
    for path in paths:
        with contextlib.suppress(FileError):
            versions[path] = version_of(read_bytes(path))
    return versions
