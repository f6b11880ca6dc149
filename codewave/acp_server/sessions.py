"""The open sessions. Each has a workspace of its own, held open by one asyncio task."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from acp import RequestError

from codewave.acp_server.editor import Editor
from codewave.acp_server.session import Session
from codewave.base.concurrency import Changes
from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError, UsageError
from codewave.events import Approval, ApprovalRequest
from codewave.host.server import serving


class Sessions:
    def __init__(self) -> None:
        self.open: dict[str, Session] = {}
        self._hosts: dict[asyncio.Task[None], asyncio.Future[Session]] = {}
        self._changes = Changes()
        self._ending = False

    def __getitem__(self, session_id: str) -> Session:
        if session_id not in self.open:
            raise RequestError(-32002, f"Session {session_id[:80]!r} was not found. Create or load it first.")
        return self.open[session_id]

    async def start(
        self, client: Editor, folder: str, flags: Mapping[str, Any], resume: str | None
    ) -> Session:
        opened: asyncio.Future[Session] = asyncio.get_running_loop().create_future()
        host = asyncio.create_task(self._host(client, Workspace(folder, flags), resume, opened))
        self._hosts[host] = opened
        host.add_done_callback(self._forget)
        await self._changes.until(lambda: opened.done() or host.done())
        if not opened.done():
            host.result()
        return opened.result()

    async def close(self, session: Session) -> None:
        del self.open[session.id]
        self._changes.announce()
        await asyncio.wait(
            [h for h, opened in self._hosts.items() if opened.done() and opened.result() is session]
        )

    def end_all(self) -> None:
        """Also ends those that are still opening, as soon as they have opened."""
        self._ending = True
        self._changes.announce()

    async def all_ended(self) -> None:
        await self._changes.until(lambda: not self._hosts)

    def _forget(self, host: "asyncio.Task[None]") -> None:
        del self._hosts[host]
        self._changes.announce()

    async def _host(
        self, client: Editor, workspace: Workspace, resume: str | None, opened: "asyncio.Future[Session]"
    ) -> None:
        async with workspace, serving(workspace):
            # The session replaces both callbacks at once. Only the first warnings still come this way.
            conversation = await workspace.open_conversation(
                lambda e: conversation.listener(e), _deny, resume, client.buffers
            )
            if resume is not None and conversation.agent.session.id != resume:
                raise UsageError(f"Session {resume!r} was not found in this folder.", "Give its whole id.")
            session = Session(client, workspace, conversation)
            self.open[session.id] = session
            opened.set_result(session)
            self._changes.announce()
            warming = asyncio.create_task(_warm_up(workspace))
            await self._changes.until(lambda: self._ending or self.open.get(session.id) is not session)
            warming.cancel()
            session.cancel()
            await asyncio.gather(conversation.handle.dispose(), asyncio.wait([warming]))


async def _deny(_: ApprovalRequest) -> Approval:
    return Approval("deny")


async def _warm_up(workspace: Workspace) -> None:
    with contextlib.suppress(CodeWaveError):  # The first prompt reports it.
        await workspace.warm_up()
