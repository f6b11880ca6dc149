"""One MCP server's state, and the task that keeps its connection."""

import asyncio
import contextvars
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from codewave.base.concurrency import Changes, load_module
from codewave.base.locations import repository_root
from codewave.base.redaction import redact_text
from codewave.config import Folders, McpServerSettings
from codewave.errors import CodeWaveError, ToolError, UsageError
from codewave.mcp.asking import Person
from codewave.mcp.offer import Offer
from codewave.project.saving import keys_file
from codewave.tasks.stdio_program import StdioProgram

if TYPE_CHECKING:
    from codewave.mcp.connection import Connection, Mode
    from codewave.mcp.login import Login

_GOODBYE_SECONDS = 1

T = TypeVar("T")
State = Literal["not started", "connecting", "connected", "needs a login", "failed", "closed"]


class McpServer:
    """`offer` outlasts a failure, so that a model's next call learns of it from an error result.

    It is None until the first connection. `watchers` are called at each change.
    """

    def __init__(
        self,
        name: str,
        settings: McpServerSettings,
        folders: Folders,
        environment: Callable[[], Mapping[str, str]],
        worktree: Path | None = None,
    ) -> None:
        self.name, self.settings = name, settings
        self.state: State = "not started"
        self.problem = ""
        self.offer: Offer | None = None
        self.watchers: list[Callable[[], None]] = []
        self._folders, self._environment, self._worktree = folders, environment, worktree
        self._changes = Changes()
        self._connection: Connection | None = None
        self._serving: asyncio.Task[None] | None = None
        self._login: Login | None = None
        self._refused_token: str | None = None

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.settings.secrets, *(self._login.store.secrets if self._login else ()))

    @property
    def summary(self) -> str:
        count = len(self.offer.tools) if self.offer else 0
        return self.state + f", {count} tool{'s' * (count != 1)}" * (self.state == "connected")

    def start(self) -> None:
        if self.state in ("not started", "needs a login", "failed"):
            self.state, self.problem = "connecting", ""
            # It outlives the call that may have started it, and must not ask in that call's name.
            self._serving = asyncio.create_task(
                self._serve(), name=f"MCP server {self.name}", context=contextvars.Context()
            )

    async def settled(self) -> None:
        await self._changes.until(lambda: self.state != "connecting")

    async def request(self, send: Callable[["Connection"], Awaitable[T]]) -> T:
        await self.notice_login()
        await self.settled()
        if connection := self._connection:
            try:
                return await send(connection)
            except ConnectionError:
                await self._changes.until(lambda: self._connection is not connection)
        cause = f"The MCP server {self.name} is not connected. {self.problem}"
        if self.state not in ("closed", "needs a login"):
            # Not silently before the call, because the model may rely on what the server remembered.
            self.start()
            cause += "\nIt is being connected afresh, so a later call may work."
        raise ToolError(cause)

    async def notice_login(self) -> None:
        """Connects, if another process has logged in meanwhile."""
        if self.state == "needs a login" and self._login and await self._login.token() != self._refused_token:
            self.start()

    async def log_in(self, person: Person) -> None:
        login = await self._usable_login()
        self.start()
        await self.settled()  # Its refusal says where to log in, and for what.
        await login.log_in(person)
        await self._restart()

    async def log_out(self) -> str:
        outcome = await (await self._usable_login()).log_out()
        if self.state != "not started":
            await self._restart()
        return outcome

    async def close(self) -> None:
        self._settle("closed")
        await self._stop()

    async def _restart(self) -> None:
        await self._stop()
        self._settle("failed")  # One that was stopped before it began has not said so.
        self.start()
        await self.settled()

    async def _stop(self) -> None:
        # The second cancel is for an HTTP server that does not answer the goodbye.
        while self._serving and self._serving.cancel():
            await asyncio.wait([self._serving], timeout=_GOODBYE_SECONDS)

    async def _serve(self) -> None:
        settings, connection = self.settings, None
        mode: Mode
        try:
            if settings.url:
                login = await self._load_login()
                self._refused_token = await login.token() if login else None
                for mode in ("legacy", "auto"):
                    connection = await self._new_connection()
                    await connection.serve_http(settings.url, settings.headers, mode)
            else:
                environment = {**self._environment(), **settings.env}
                command, folder = await asyncio.to_thread(self._command_and_folder)
                for mode in ("auto", "legacy"):
                    # The server starts first, so that it gets ready while the SDK loads.
                    async with StdioProgram.running(command, folder, environment) as program:
                        await (await self._new_connection()).serve_stdio(program, mode)
        except CodeWaveError as error:
            self.problem = redact_text(str(error), self.secrets)
        finally:
            self._settle("needs a login" if connection and connection.needs_login else "failed")

    def _command_and_folder(self) -> tuple[tuple[str, ...], Path]:
        """A worktree lacks what git ignores, such as `node_modules/.bin/server`. The project has it."""
        command, project = self.settings.command, self._folders.project
        usual = Path(os.path.normpath(project / (self.settings.folder or "")))
        if not self._worktree or not usual.is_relative_to(repository_root(project)):
            return command, usual
        folder = Path(os.path.normpath(self._worktree / os.path.relpath(usual, project)))

        def is_missing(word: str) -> bool:
            return "/" in word and os.path.isfile(usual / word) and not os.path.lexists(folder / word)

        words = tuple(str(usual / word) if is_missing(word) else word for word in command)
        return words, folder if os.path.isdir(folder) else usual

    async def _load_login(self) -> "Login | None":
        """None for a server that has a command, or credentials in its settings."""
        url, headers = self.settings.url or "", map(str.lower, self.settings.headers)
        if not self._login and re.match(r"(?i)https?://[^/@]+(/|$)", url) and "authorization" not in headers:
            await load_sdk()
            from codewave.mcp.login import Login

            keys = keys_file(self._folders)
            made = await asyncio.to_thread(Login, self.name, url, self.settings.oauth, keys)
            self._login = self._login or made
        return self._login

    async def _usable_login(self) -> "Login":
        if login := await self._load_login():
            return login
        if self.settings.url:
            cause = f"The MCP server {self.name} has credentials in its settings, or no web address."
            raise UsageError(cause, "To log in, give it a plain url and no Authorization header.")
        raise UsageError(
            f"The MCP server {self.name} is a command, and has no login.", "Give it keys in env."
        )

    async def _new_connection(self) -> "Connection":
        await load_sdk()
        from codewave.mcp.connection import Connection

        def listed(offer: Offer) -> None:
            self.offer = offer
            self._settle("connected", connection)

        def warn(text: str) -> None:
            self.problem = text

        connection = Connection(self.name, self._login, listed, warn)
        return connection

    def _settle(self, state: State, connection: "Connection | None" = None) -> None:
        if self.state != "closed":
            self.state, self._connection = state, connection
            self._changes.announce()
            for watcher in list(self.watchers):
                watcher()


async def load_sdk() -> None:
    await load_module("codewave.mcp.connection")
