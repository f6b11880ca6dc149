"""The tool with which a model finds definitions and references."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.values import dataclass
from codewave.errors import ToolError
from codewave.files.disk import locate, read_bytes, real, shown
from codewave.files.replace import flatten
from codewave.files.text import TextFile, printable
from codewave.languages.servers import LanguageServers
from codewave.permissions.actions import Permit, ReadPath, UseTool
from codewave.protocol.languages import Document, Place
from codewave.records import Record
from codewave.tools.typed import Parameters, TypedTool

MAX_LISTED = 100


class SymbolParameters(Parameters):
    file_path: str
    symbol: str
    line: int = Field(0, ge=0, description="Where it is written; default: its first mention")
    find: Literal["definition", "references"] = "definition"


@dataclass
class FindSymbolTool(TypedTool[SymbolParameters]):
    name = "FindSymbol"
    description = "Ask a language server, if you were told of one, where a name is defined or used."
    parameters = SymbolParameters
    side_by_side = True

    root: Path
    permit: Permit
    servers: LanguageServers

    async def briefing(self, _history: Sequence[Record]) -> Mapping[str, str]:
        return {"language servers": "A language server is on, for FindSymbol." * self.servers.are_usable}

    async def perform(self, arguments: SymbolParameters, call: Call) -> ToolOutput:
        path = locate(self.root, arguments.file_path)
        await self.permit.check(UseTool(self.name))
        await self.permit.check(ReadPath(self.name, path))
        document, line, column = await asyncio.to_thread(_find, path, arguments)
        places = await self.servers.ask(
            document, arguments.find, lambda questions: getattr(questions, arguments.find)(line, column)
        )
        return ToolOutput(await asyncio.to_thread(self._listed, places) or f"No {arguments.find} found.")

    def _listed(self, places: list[Place]) -> str:
        """A line's text goes only where `Read` would give it unasked."""
        lines = []
        for place in [place for place in places if not self.permit.hides(place.path)]:
            is_open = real(place.path).is_relative_to(self.root) and not self.permit.withholds(place.path)
            lines.append(f"{shown(self.root, place.path)}:{place.line + 1}" + f": {place.label}" * is_open)
        return "\n".join(lines[:MAX_LISTED] + ["[More are left out.]"] * (len(lines) > MAX_LISTED))


def _find(path: Path, arguments: SymbolParameters) -> tuple[Document, int, int]:
    if (data := read_bytes(path)) is None:
        raise ToolError(f"{path} does not exist.", "Check the path.")
    text = printable(flatten(TextFile.decode(data, path).text))
    name = re.compile(rf"(?<!\w){re.escape(arguments.symbol)}(?!\w)")
    for number, line in enumerate(text.split("\n")):
        if arguments.line in (0, number + 1) and arguments.symbol and (found := name.search(line)):
            return Document(real(path), text), number, found.end() - 1  # Of `a.b`, it means `b`.
    where = f"line {arguments.line}" if arguments.line else "the file"
    raise ToolError(f"{arguments.symbol[:100]!r} is not in {where}.", "Give the name as it is written there.")
