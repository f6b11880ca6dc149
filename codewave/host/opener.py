"""Opens conversations in hosts: it joins the one that is live, or starts one."""

import asyncio
import contextlib
import copy
import fcntl
import json
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from codewave.base.concurrency import load_module
from codewave.base.moving import HeldFolder
from codewave.config import Folders
from codewave.errors import SessionError
from codewave.events import Listener
from codewave.host.registry import App, last_lines, live_conversations, running_apps
from codewave.host.remote import PATIENCE_SECONDS, HostGone, RemoteClient
from codewave.host.starting import start_host
from codewave.project.settings import agreed_settings
from codewave.protocol import codec
from codewave.protocol.requests import Leave, SetOptions
from codewave.records import LiveConversation, SessionSummary, UnmergedWorktree

# Many screens' worth, and a few milliseconds to send.
RECENT_RECORDS = 300

_TRIES_WHILE_IT_CHANGES_HANDS, _SECONDS_BETWEEN_TRIES = 300, 0.1
# What a person gave for one folder must not widen another's.
_OF_ONE_FOLDER = ("trust", "allow", "add_dir")


class HostOpener:
    """`start` gives the connection to a new host. A script passes `is_screen=False`.

    Clients begin with about so many `recent` records, or with all.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        flags: Mapping[str, Any],
        start: Callable[[], socket.socket] = start_host,
        *,
        is_screen: bool = True,
        recent: int | None = RECENT_RECORDS,
    ) -> None:
        self.folders, self._flags, self._start, self._is_screen = (
            Folders.of(path),
            dict(flags),
            start,
            is_screen,
        )
        self._recent = recent
        self.registry = self.folders.state / "apps"
        self._held, self._moved_from = HeldFolder(self.folders.project), set[Path]()
        self.reload_settings()
        self._clients: list[RemoteClient] = []
        self._has_opened_one = False
        self._launched_ahead: socket.socket | None = None
        self._spare: socket.socket | None = None

    def launch_ahead(self, host: socket.socket) -> None:
        """Takes a new host for the first conversation, and has a new one opened at once. Blocks."""
        if self.settings.resume or self.settings.continue_last:
            self._spare = host
            return
        self._launched_ahead = host
        with contextlib.suppress(ConnectionError):  # `connect` reports a host that has died.
            host.sendall(self._launch_line(self.folders.project, {**self._flags, "resume": None}))

    def reload_settings(self) -> None:
        self.settings = agreed_settings(self.folders, self._flags)[0]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._detach_all()

    async def _detach_all(self) -> None:
        for client in self._clients:
            client.detach()
            client.reading.cancel()
        await asyncio.gather(*(client.reading for client in self._clients), return_exceptions=True)

    async def live(self) -> list[LiveConversation]:
        return await asyncio.to_thread(live_conversations, self.folders.state)

    async def just_ended(self) -> list[LiveConversation]:
        return await asyncio.to_thread(last_lines, self.folders.state)

    @contextlib.asynccontextmanager
    async def visit(
        self, session_id: str, listener: Listener = lambda _event: None, *, resumes: bool = False
    ) -> AsyncIterator[RemoteClient]:
        visitor = copy.copy(self)
        visitor._is_screen, visitor._has_opened_one, visitor._clients = False, True, []
        try:
            if resumes:
                yield await visitor.connect(listener, session_id)
            elif app := await self._host_of(session_id):
                yield visitor._own(await visitor._join(app, listener))
            else:
                raise HostGone
        finally:
            await visitor._detach_all()

    async def join(self, listener: Listener, session_id: str) -> RemoteClient | None:
        """To this project's conversation with that whole id, just as it is. None unless it is live."""
        if (app := await self._host_of(session_id)) and app.project == str(self.folders.project):
            with contextlib.suppress(HostGone):
                return self._own(await self._join(app, listener))
        return None

    async def stop(self, session_id: str) -> bool:
        from codewave.host.stopping import stop_host

        async def ask() -> None:
            async with self.visit(session_id) as client:
                await client.request(Leave("stop"))

        if app := await self._host_of(session_id):
            await stop_host(self.folders.state, app, ask, self.settings.cancel_timeout)
        return app is not None

    async def earlier(self, words: str = "", *, everywhere: bool = False) -> list[SessionSummary]:
        def search() -> list[SessionSummary]:
            from codewave.agent.catalog import search_sessions

            return search_sessions(self.folders, words, everywhere)

        return await asyncio.to_thread(search)

    async def worktrees(self) -> list[UnmergedWorktree]:
        def find() -> list[UnmergedWorktree]:
            from codewave.core.repositories import Repositories
            from codewave.core.worktree_store import WorktreeStore

            return WorktreeStore(
                self.folders, Repositories(self.folders, os.environ.copy, self.settings.trust)
            ).unmerged()

        return await asyncio.to_thread(find)

    async def connect(
        self, listener: Listener, resume: str | None = None, *, worktree: str | None = None
    ) -> RemoteClient:
        if moved := self._held.moved_to():
            await asyncio.to_thread(self._follow, moved)
        first, self._has_opened_one = not self._has_opened_one, True
        flags = {key: value for key, value in self._flags.items() if first or key != "worktree"}
        flags |= {"resume": None} | ({} if worktree is None else {"worktree": worktree})
        if resume is None and first:
            resume = self.settings.resume or None
        if resume is None and not (first and self.settings.continue_last):
            return self._own(await self._launch(self.folders.project, flags, listener))
        session_id, project = await asyncio.to_thread(
            self._find, resume, first and resume == self.settings.resume
        )
        left_out = (
            "worktree",
            *(() if first else ("model", "permission_mode")),
            *_OF_ONE_FOLDER * (project != self.folders.project),
        )
        flags = {key: value for key, value in flags.items() if key not in left_out} | {"resume": session_id}
        for _ in range(_TRIES_WHILE_IT_CHANGES_HANDS):
            with contextlib.suppress(HostGone):
                if app := await self._host_of(session_id):
                    client = self._own(await self._join(app, listener))
                    if spare := self._spare:  # It exits, rather than idle beside the screen.
                        self._spare = None
                        spare.close()
                    if self._is_screen and ("model" in flags or "permission_mode" in flags):
                        await client.request(SetOptions(flags.get("model"), flags.get("permission_mode")))
                    return client
                with _sole_launch(Folders.of(project).sessions / session_id):
                    try:
                        return self._own(await self._launch(project, flags, listener))
                    except SessionError as error:
                        if not await self._host_of(session_id):  # Else another launch was quicker.
                            raise SessionError(error.cause, error.remedy) from None
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        raise SessionError(f"Session {session_id} is still closing.", "Try again in a moment.")

    def _follow(self, moved: Path) -> None:
        """It is the very same folder, so what the person agreed to for it holds."""
        from codewave.agent.relocating import copy_agreements

        old, self.folders, self._held.path = self.folders, Folders.of(moved), moved
        self._moved_from.add(old.project)
        copy_agreements(old, self.folders)

    def _find(self, given: str | None, is_from_launch: bool) -> tuple[str, Path]:
        from codewave.agent import catalog

        live = [app.conversation for app in running_apps(self.folders.state) if app.conversation]
        session_id, project = catalog.locate_session(self.folders, given, live)
        if project.is_dir() or any(line.id == session_id and not line.is_closing for line in live):
            return session_id, project
        # One that is picked from all projects' sessions says nothing of where its folder went.
        if (is_followed := project in self._moved_from) or is_from_launch:
            return session_id, catalog.bring_here(self.folders, session_id, is_certain=is_followed)
        raise SessionError(
            f"Session {session_id} belongs to {project}, which is gone.",
            f"If it was moved, run codewave --resume {session_id} in its new place.",
        )

    async def _host_of(self, session_id: str) -> App | None:
        apps = await asyncio.to_thread(running_apps, self.folders.state)
        return next((app for app in apps if app.conversation and app.conversation.id == session_id), None)

    def _greeting(self) -> codec.Greeting:
        return {"screen": self._is_screen, "recent": self._recent}

    def _launch_line(self, project: Path, flags: Mapping[str, Any]) -> bytes:
        launch = {"folder": project, "flags": flags, **self._greeting()}
        return f"{json.dumps(launch, default=os.fspath)}\n".encode()

    async def _launch(self, project: Path, flags: Mapping[str, Any], listener: Listener) -> RemoteClient:
        ahead, spare, self._launched_ahead, self._spare = self._launched_ahead, self._spare, None, None
        reader, writer = await asyncio.open_unix_connection(
            sock=ahead or spare or self._start(), limit=codec.MAX_LINE_BYTES
        )
        if not ahead:
            writer.write(self._launch_line(project, flags))
        try:
            return await RemoteClient.after_greeting(reader, writer, listener)
        except HostGone:
            raise SessionError(
                "The conversation's process ended as it started.", "Run codewave doctor."
            ) from None

    async def _join(self, app: App, listener: Listener) -> RemoteClient:
        await load_module("codewave.host.http")
        from codewave.host.http import upgrade

        try:
            async with asyncio.timeout(PATIENCE_SECONDS * 2):
                reader, writer = await upgrade(app.socket)
        except TimeoutError:
            raise SessionError(
                f"{app} does not answer.", f"If it is suspended: kill -CONT {app.pid}"
            ) from None
        except FileNotFoundError:
            # It may have closed since `app` was read. A host leaves the registry before its socket goes.
            apps = await asyncio.to_thread(running_apps, self.folders.state)
            line = next((each.conversation for each in apps if each.socket == app.socket), None)
            if line is None or line.is_closing:
                raise HostGone from None
            raise SessionError(
                f"The socket of {app} was deleted.", f"End it with kill {app.pid}, and resume."
            ) from None
        except OSError:
            raise HostGone from None
        writer.write(f"{json.dumps(self._greeting())}\n".encode())
        return await RemoteClient.after_greeting(reader, writer, listener)

    def _own(self, client: RemoteClient) -> RemoteClient:
        self._clients = [*(other for other in self._clients if not other.reading.done()), client]
        return client


async def live_sessions(folder: str) -> list[LiveConversation]:
    """Those of the folder's home. It needs no settings."""
    return await asyncio.to_thread(lambda: live_conversations(Folders.of(folder).state))


@contextlib.contextmanager
def _sole_launch(session_folder: Path) -> Iterator[None]:
    """A host takes the log before it is listed, so a second launch must wait for the first to finish."""
    with contextlib.ExitStack() as held:
        try:
            held.callback(os.close, descriptor := os.open(session_folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HostGone from None
        except OSError:
            pass  # The host names what is wrong with the folder.
        yield
