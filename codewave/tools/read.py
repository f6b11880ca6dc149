"""The Read tool."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.buffers import Buffers
from codewave.files.disk import locate, open_regular, real
from codewave.files.documents import notebook_lines, pdf_lines
from codewave.files.look_alikes import tell_of_look_alike
from codewave.files.pictures import MAX_SOURCE_BYTES, fitted, picture_kind
from codewave.files.reading import (
    BLOCK_BYTES,
    MAX_OUTPUT_CHARACTERS,
    OpenedText,
    Stopped,
    clip,
    in_thread,
    open_text,
)
from codewave.files.seen import SeenFiles, version_of
from codewave.files.text import printable
from codewave.permissions.actions import FilePermit, ReadPath
from codewave.tools.typed import Parameters, TypedTool

MAX_LINES = 2000
MAX_LINE_CHARACTERS = 2000
_NOTEBOOK = "[These are its cells. Edit works on its JSON, which Read gives with encoding utf-8.]"


class ReadParameters(Parameters):
    file_path: str
    offset: int = Field(1, ge=0, description="First line, from 1")
    limit: int = Field(MAX_LINES, ge=0)
    encoding: str = ""


@dataclass
class ReadTool(TypedTool[ReadParameters]):
    name = "Read"
    description = "Read a text file (up to 2000 numbered lines), a PDF, a notebook or an image."
    parameters = ReadParameters
    side_by_side = True

    root: Path
    permit: FilePermit
    seen: SeenFiles
    buffers: Buffers | None = None

    async def perform(self, arguments: ReadParameters, call: Call) -> ToolOutput:
        path = locate(self.root, arguments.file_path)
        await self.permit.check(ReadPath(self.name, path))
        # A log grows, so an editor's copy of it is never the newer one.
        unsaved = await self.buffers.unsaved(path) if self.buffers and path.suffix != ".log" else None
        return await in_thread(lambda stopped: self._read(path, unsaved, arguments, stopped))

    def _read(
        self, path: Path, unsaved: bytes | None, arguments: ReadParameters, stopped: Stopped
    ) -> ToolOutput:
        if unsaved is None and (twin := tell_of_look_alike(path, self.permit.hides)):
            raise FileError(f"{path} does not exist.", twin)
        first, limit = arguments.offset or 1, min(arguments.limit or MAX_LINES, MAX_LINES)
        if unsaved is None:
            with open_regular(path) as file:
                start = file.read(12)
                file.seek(0)
                if picture_kind(start):
                    image, size = fitted(file.read(MAX_SOURCE_BYTES + 1), printable(str(path)))
                    return ToolOutput(printable(f"{path.name}: {image.media_type}, {size}"), images=(image,))
                if start.startswith(b"%PDF-"):
                    return ToolOutput(_numbered(pdf_lines(file, path), first, limit, stopped))
        with open_text(path, unsaved, arguments.encoding) as source:
            is_notebook = path.suffix == ".ipynb" and not arguments.encoding and source.original is not None
            if is_notebook and (cells := notebook_lines(source.clean(source.stream.read()))) is not None:
                text = f"{_NOTEBOOK}\n{_numbered(cells, first, limit, stopped)}"
            else:
                source.stream.seek(0)
                text = _page(source, first, limit, stopped)
        if source.original is not None and not stopped():
            self.seen.note(real(path), version_of(source.original))
        if unsaved is not None:
            text = f"[This has changes that are unsaved in the editor; commands do not see them.]\n{text}"
        return ToolOutput(_encoding_line(source) + text)


def _encoding_line(source: OpenedText) -> str:
    if not source.guessed:
        return f"[Encoding: {source.encoding}]\n" * (source.encoding != "utf-8")
    guess = "unknown, and not UTF-8" if source.encoding == "utf-8" else f"{source.encoding}, a guess"
    return f"[Encoding: {guess}. If the text looks wrong, read it with another `encoding`.]\n"


def _numbered(lines: Iterable[str], first: int, limit: int, stopped: Stopped) -> str:
    """For lines that are made from a file, and so cannot be sought."""
    page: list[str] = []
    room, number = MAX_OUTPUT_CHARACTERS, 0
    for number, line in enumerate(itertools.takewhile(lambda _: not stopped(), lines), 1):
        if len(page) == limit or room <= 0:
            return "\n".join([*page, f"[More follows: use offset {number}.]"])
        if number >= first:
            page.append(f"{number}\t{clip(line, MAX_LINE_CHARACTERS)}")
            room -= len(page[-1])
    return "\n".join(page) or f"[The text ends at line {number}.]"


def _page(source: OpenedText, first: int, limit: int, stopped: Stopped) -> str:
    skipped = _skip_lines(source.stream, first - 1, stopped)
    lines: list[str] = []
    room = MAX_OUTPUT_CHARACTERS
    while len(lines) < limit and room > 0 and not stopped() and (raw := source.stream.readline(BLOCK_BYTES)):
        line = clip(source.clean(raw).removesuffix("\n"), MAX_LINE_CHARACTERS)
        lines.append(f"{first + len(lines)}\t{line}")
        room -= len(lines[-1])
        if not raw.endswith(b"\n"):  # The end for now, or a line whose end may be gigabytes away.
            break
    if not lines:
        return f"[The file ends at line {skipped}.]" if skipped else "[The file is empty.]"
    if source.stream.read(1):
        lines.append(f"[More follows: use offset {first + len(lines)}.]")
    return "\n".join(lines)


def _skip_lines(stream: BinaryIO, count: int, stopped: Stopped) -> int:
    """Returns how many there were to skip."""
    skipped, unfinished = 0, False
    while skipped < count and not stopped() and (block := stream.read(BLOCK_BYTES)):
        if skipped + (found := block.count(b"\n")) >= count:
            stream.seek(-len(block.split(b"\n", count - skipped)[-1]), 1)
            return count
        skipped, unfinished = skipped + found, not block.endswith(b"\n")
    return skipped + unfinished
