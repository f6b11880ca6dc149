"""The protocol with one running server. Importing this takes 0.4 s, so it loads on first use."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.lsp.client import LanguageClient
from pygls.protocol import default_converter
from pygls.uris import to_fs_path

from codewave.base.concurrency import Changes
from codewave.base.values import dataclass
from codewave.errors import ToolError
from codewave.languages.known import language_of
from codewave.protocol.languages import Document
from codewave.tasks.stdio_program import StdioProgram

MAX_OPEN_DOCUMENTS = 30
# Some servers publish what is quick to find first, and the rest just after.
_SETTLING_SECONDS = 0.1
_TRY_AGAIN = (lsp.LSPErrorCodes.ContentModified, lsp.LSPErrorCodes.ServerCancelled)
_CAPABILITIES = lsp.ClientCapabilities(
    text_document=lsp.TextDocumentClientCapabilities(
        synchronization=lsp.TextDocumentSyncClientCapabilities(did_save=True),
        publish_diagnostics=lsp.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=lsp.DiagnosticClientCapabilities(),
        hover=lsp.HoverClientCapabilities(content_format=[lsp.MarkupKind.Markdown, lsp.MarkupKind.PlainText]),
        document_symbol=lsp.DocumentSymbolClientCapabilities(hierarchical_document_symbol_support=True),
        completion=lsp.CompletionClientCapabilities(),
        definition=lsp.DefinitionClientCapabilities(),
        references=lsp.ReferenceClientCapabilities(),
    )
)

# It would print a traceback for each message that it does not know.
logging.getLogger("pygls").setLevel(logging.CRITICAL)


@dataclass
class _Open:
    """`published` is None until the server has published for this version."""

    text: str
    version: int
    stamp: int | None
    published: list[lsp.Diagnostic] | None = None


class Connection:
    """`on_published` hears of each open file for which new diagnostics were pushed."""

    abilities: frozenset[str]

    def __init__(self, name: str, program: StdioProgram, on_published: Callable[[Path], None]) -> None:
        self._name, self._program, self._on_published = name, program, on_published
        self._client = client = LanguageClient("CodeWave", "", converter_factory=_converter)
        self._open: dict[Path, _Open] = {}
        self._news, self._version = Changes(), 0
        self._ended = asyncio.get_running_loop().create_future()
        client.protocol.set_writer(program.streams[0])
        client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._take(params))
        client.feature(lsp.WORKSPACE_CONFIGURATION)(lambda params: [None] * len(params.items))
        for method in (lsp.CLIENT_REGISTER_CAPABILITY, lsp.WINDOW_WORK_DONE_PROGRESS_CREATE):
            client.feature(method)(lambda params: None)

    async def listen(self) -> None:
        """Until the server's output ends."""
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, ValueError, ConnectionError):
                await run_async(threading.Event(), self._program.streams[1], self._client.protocol)
        finally:
            self._ended.cancel()
            self._news.announce()

    async def greet(self, root: Path) -> None:
        # No process id: from inside the sandbox, ours would seem to have ended.
        folders = [lsp.WorkspaceFolder(root.as_uri(), root.name)]
        hello = lsp.InitializeParams(_CAPABILITIES, root_uri=root.as_uri(), workspace_folders=folders)
        self.abilities = (await self.ask(lsp.INITIALIZE, hello)).capabilities
        self._client.initialized(lsp.InitializedParams())

    async def ask(self, method: str, params: object) -> Any:
        while not self._ended.done():
            answer = self._client.protocol.send_request_async(method, params)
            try:
                await asyncio.wait([answer, self._ended], return_when=asyncio.FIRST_COMPLETED)
                if answer.done():
                    return answer.result()
            except JsonRpcException as error:
                if error.code not in _TRY_AGAIN:
                    raise ToolError(f"The language server {self._name} said: {error.message[:300]}") from None
                await asyncio.sleep(_SETTLING_SECONDS)
            finally:
                answer.cancel()
        raise ToolError(f"The language server {self._name} has ended.")

    def show(self, document: Document, stamp: int | None) -> lsp.TextDocumentIdentifier:
        """Has the server take this text for the file. `stamp` is the time of the version on disk."""
        path, text, uri = document.path, document.text, document.path.as_uri()
        was = now = self._open.pop(path, None)
        if was is None or now is None or was.text != text:
            self._version += 1
            now = _Open(text, self._version, stamp)
            if was is None:
                item = lsp.TextDocumentItem(uri, language_of(path), now.version, text)
                self._client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            else:
                name, whole = (
                    lsp.VersionedTextDocumentIdentifier(now.version, uri),
                    [lsp.TextDocumentContentChangeWholeDocument(text)],
                )
                self._client.text_document_did_change(lsp.DidChangeTextDocumentParams(name, whole))
        if was and was.stamp != stamp:  # rust-analyzer compiles only then.
            self._client.text_document_did_save(
                lsp.DidSaveTextDocumentParams(lsp.TextDocumentIdentifier(uri))
            )
        now.stamp, self._open[path] = stamp, now
        if len(self._open) > MAX_OPEN_DOCUMENTS:
            self._close(next(iter(self._open)))
        return lsp.TextDocumentIdentifier(uri)

    @property
    def stamps(self) -> dict[Path, int | None]:
        return {path: document.stamp for path, document in self._open.items()}

    def note_changed(self, exists: dict[Path, bool], but: Path) -> None:
        """An open file hides the one on disk, so those are closed."""
        for path in exists.keys() & self._open.keys() - {but}:
            self._close(path)
        kinds = {
            True: (lsp.FileChangeType.Created, lsp.FileChangeType.Changed),
            False: (lsp.FileChangeType.Deleted,),
        }
        if events := [
            lsp.FileEvent(path.as_uri(), kind)
            for path, is_there in exists.items()
            for kind in kinds[is_there]
        ]:
            self._client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams(events))

    async def diagnostics(self, document: Document, stamp: int | None) -> list[lsp.Diagnostic]:
        name = self.show(document, stamp)
        if "diagnostic" in self.abilities:
            report = await self.ask(lsp.TEXT_DOCUMENT_DIAGNOSTIC, lsp.DocumentDiagnosticParams(name))
            self._still_shown(document)
            return list(getattr(report, "items", ()))
        while True:
            shown = self._still_shown(document)
            if shown.published is not None:
                return shown.published
            if self._ended.done():
                raise ToolError(f"The language server {self._name} has ended.")
            await self._news.next()
            if shown.published is not None:
                await asyncio.sleep(_SETTLING_SECONDS)

    def _still_shown(self, document: Document) -> _Open:
        """A server answers for the text that it has now."""
        if (shown := self._open.get(document.path)) is None or shown.text != document.text:
            raise ToolError("The file has changed meanwhile.")
        return shown

    def _close(self, path: Path) -> None:
        del self._open[path]
        closed = lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(path.as_uri()))
        self._client.text_document_did_close(closed)
        self._news.announce()

    def _take(self, params: lsp.PublishDiagnosticsParams) -> None:
        path = Path(to_fs_path(params.uri) or "")
        if (shown := self._open.get(path)) and params.version in (None, shown.version):
            was, shown.published = shown.published, list(params.diagnostics)
            self._news.announce()
            if was != shown.published:
                self._on_published(path)


def _converter() -> Any:
    """Takes only the names of a server's abilities. lsprotocol cannot read what pylsp says of notebooks."""

    def names(offered: dict[str, object], _type: type) -> frozenset[str]:
        return frozenset(
            name.removesuffix("Provider") for name, offer in offered.items() if offer not in (None, False)
        )

    converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook(lsp.ServerCapabilities, names)
    return converter
