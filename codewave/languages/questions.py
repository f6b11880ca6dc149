"""Puts our questions to a server, and its answers into our terms. It loads with `connection`."""

import asyncio
import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from codewave.errors import FileError
from codewave.files.disk import read_bytes
from codewave.files.text import TextFile, printable
from codewave.languages.connection import Connection
from codewave.protocol.languages import Completion, Document, Place, Problem, Severity

MAX_PLACES = 500
MAX_COMPLETIONS = 2000
_LABEL_CHARACTERS = 200
_CODEC = PositionCodec()
_SEVERITIES: dict[int, Severity] = {1: "error", 2: "warning"}


class Questions:
    def __init__(self, connection: Connection, document: Document, stamp: int | None) -> None:
        self._connection, self._document, self._stamp = connection, document, stamp
        self._lines = document.text.split("\n")

    async def problems(self) -> list[Problem]:
        return [
            Problem(
                *_from_server(self._lines, each.range.start),
                _SEVERITIES.get(each.severity or 1, "hint"),
                each.message,
            )
            for each in await self._connection.diagnostics(self._document, self._stamp)
        ]

    async def definition(self, line: int, column: int) -> list[Place]:
        params = lsp.DefinitionParams(*self._at(line, column))
        return await self._places(await self._connection.ask(lsp.TEXT_DOCUMENT_DEFINITION, params))

    async def references(self, line: int, column: int) -> list[Place]:
        params = lsp.ReferenceParams(lsp.ReferenceContext(True), *self._at(line, column))
        return await self._places(await self._connection.ask(lsp.TEXT_DOCUMENT_REFERENCES, params))

    async def hover(self, line: int, column: int) -> str:
        hover = await self._connection.ask(lsp.TEXT_DOCUMENT_HOVER, lsp.HoverParams(*self._at(line, column)))
        parts = hover.contents if hover else []
        return "\n\n".join(map(_markdown, parts if isinstance(parts, list | tuple) else [parts])).strip()

    async def symbols(self) -> list[Place]:
        params = lsp.DocumentSymbolParams(self._at(0, 0)[0])
        found = await self._connection.ask(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, params)
        return sorted(self._flattened(found or (), ""), key=lambda place: place.line)

    async def completions(self, line: int, column: int) -> list[Completion]:
        params = lsp.CompletionParams(*self._at(line, column))
        found = await self._connection.ask(lsp.TEXT_DOCUMENT_COMPLETION, params)
        items = sorted(getattr(found, "items", found) or (), key=lambda item: item.sort_text or item.label)
        word_start = len(re.sub(r"\w*$", "", self._lines[line][:column]))
        completions = []
        # Those that need an import added would not work by themselves.
        for item in [item for item in items if not item.additional_text_edits][:MAX_COMPLETIONS]:
            text, start = item.insert_text or item.label, word_start
            if isinstance(edit := item.text_edit, lsp.TextEdit):
                text, start = edit.new_text, _from_server(self._lines, edit.range.start)[1]
            completions.append(Completion(item.label.strip(), item.detail or "", text, start))
        return completions

    def _at(self, line: int, column: int) -> tuple[lsp.TextDocumentIdentifier, lsp.Position]:
        before = "".join(self._lines[line : line + 1])[:column]
        position = lsp.Position(line, _CODEC.client_num_units(before))
        return self._connection.show(self._document, self._stamp), position

    def _flattened(self, symbols: Iterable[Any], outer: str) -> Iterator[Place]:
        for symbol in symbols:
            is_nested = isinstance(symbol, lsp.DocumentSymbol)
            start = (symbol.selection_range if is_nested else symbol.location.range).start
            name = ".".join(filter(None, (outer if is_nested else symbol.container_name, symbol.name)))
            yield Place(self._document.path, *_from_server(self._lines, start), name)
            yield from self._flattened(symbol.children or () if is_nested else (), name)

    async def _places(self, found: Any) -> list[Place]:
        @functools.cache
        def lines_of(path: Path) -> list[str]:
            if path == self._document.path:
                return self._lines
            with contextlib.suppress(FileError):
                return printable(TextFile.decode(read_bytes(path) or b"", path).text).split("\n")
            return []

        def placed(each: Any) -> Iterator[Place]:
            is_link = isinstance(each, lsp.LocationLink)
            uri, span = (each.target_uri, each.target_selection_range) if is_link else (each.uri, each.range)
            if name := to_fs_path(uri):
                line, column = _from_server(lines := lines_of(Path(name)), span.start)
                yield Place(
                    Path(name), line, column, "".join(lines[line : line + 1]).strip()[:_LABEL_CHARACTERS]
                )

        every = found if isinstance(found, list | tuple) else [found] if found else []
        return await asyncio.to_thread(
            lambda: [place for each in every[:MAX_PLACES] for place in placed(each)]
        )


def _from_server(lines: list[str], position: lsp.Position) -> tuple[int, int]:
    """A server counts columns in UTF-16."""
    units = "".join(lines[position.line : position.line + 1]).encode("utf-16-le", "replace")
    return position.line, len(units[: 2 * position.character].decode("utf-16-le", "ignore"))


def _markdown(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, lsp.MarkupContent) and part.kind == lsp.MarkupKind.Markdown:
        return part.value
    return f"````{getattr(part, 'language', '')}\n{part.value}\n````"
