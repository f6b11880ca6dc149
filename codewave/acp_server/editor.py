"""The editor, as one session sees it."""

import contextlib
from pathlib import Path
from typing import Any

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import ValidationError

from codewave.acp_server.calls import facts
from codewave.acp_server.stdio import Json, Stdio
from codewave.files.buffers import Buffers


class EditorGone(Exception):
    """Its input has ended, so the person has not answered."""


class Editor:
    """Notifications wait until `introduce`, because an editor drops those of a session it does not know."""

    def __init__(
        self, stdio: Stdio, connection: Connection, abilities: schema.ClientCapabilities, hosted: bool
    ) -> None:
        self.session_id = ""
        self.has_forms = bool(abilities.elicitation and abilities.elicitation.form)
        self.shows_queue = hosted and facts(abilities).get("queue") is True
        files = abilities.fs or schema.FileSystemCapabilities()
        self.buffers = Buffers(
            self._read_buffer if files.read_text_file else None,
            self._write_buffer if files.write_text_file else None,
        )
        self._stdio, self._connection = stdio, connection
        self._held: list[tuple[str, Json]] | None = []

    def introduce(self) -> None:
        held, self._held = self._held, None
        for method, params in held or ():
            self.notify(method, params)

    def notify(self, method: str, params: Json) -> None:
        if self._held is None:
            self._stdio.notify(method, {"sessionId": self.session_id, **params})
        else:
            self._held.append((method, params))

    def update(self, kind: str, /, **fields: Any) -> None:
        self.notify("session/update", {"update": {"sessionUpdate": kind, **fields}})

    async def request(self, method: str, **params: Any) -> Any:
        """Raises `RequestError` if the editor refuses, and `EditorGone`."""
        try:
            return await self._connection.send_request(method, {"sessionId": self.session_id, **params})
        except ConnectionError:
            raise EditorGone from None

    async def _read_buffer(self, path: Path) -> str | None:
        try:
            answer = await self.request("fs/read_text_file", path=str(path))
            return schema.ReadTextFileResponse.model_validate(answer).content
        except (RequestError, EditorGone, ValidationError):
            return None

    async def _write_buffer(self, path: Path, text: str) -> None:
        # The file has the text, and the editor will notice that.
        with contextlib.suppress(RequestError, EditorGone):
            await self.request("fs/write_text_file", path=str(path), content=text)
