"""The Read tool."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.errors import FileError
from codewave.files.buffers import Buffers
from codewave.files.disk import locate, open_regular, real
from codewave.files.reading import (
    BLOCK_BYTES,
    MAX_IMAGE_BYTES,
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
from codewave.records import Image
from codewave.tools.typed import Parameters, TypedTool

MAX_LINES = 2000
MAX_LINE_CHARACTERS = 2000
MAX_PNG_SIDE = 8000

_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


class ReadParameters(Parameters):
    file_path: str
    offset: int = Field(1, ge=0, description="First line, from 1")
    limit: int = Field(MAX_LINES, ge=0)
    encoding: str = ""


@dataclass
class ReadTool(TypedTool[ReadParameters]):
    name = "Read"
    description = "Read a text file (up to 2000 numbered lines) or an image."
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
        if unsaved is None and (image := _image(path)):
            return image
        with open_text(path, unsaved, arguments.encoding) as source:
            limit = min(arguments.limit or MAX_LINES, MAX_LINES)
            text = _page(source, arguments.offset or 1, limit, stopped)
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


def _image(path: Path) -> ToolOutput | None:
    with open_regular(path) as file:
        if not (kind := _IMAGE.match(file.read(12))):
            return None
        file.seek(0)
        data = file.read(MAX_IMAGE_BYTES + 1)
    if len(data) > MAX_IMAGE_BYTES:
        raise FileError(f"{path} is an image larger than 3.75 MB.", "Read a smaller copy.")
    if kind["png"] and max(int.from_bytes(data[16:20]), int.from_bytes(data[20:24])) > MAX_PNG_SIDE:
        raise FileError(f"{path} is more than 8,000 pixels wide or high.", "Read a smaller copy, or a part.")
    image = Image(media_type=f"image/{kind.lastgroup}", base64=base64.b64encode(data).decode())
    return ToolOutput(printable(f"{path.name}: {image.media_type}, {len(data)} bytes"), images=(image,))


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
