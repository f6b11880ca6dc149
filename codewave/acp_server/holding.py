"""Where a session's conversation runs: in this process, or in a host."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError, UsageError
from codewave.events import Event, Listener
from codewave.files.buffers import Buffers
from codewave.host.opener import HostOpener
from codewave.host.server import ServedWorkspace
from codewave.protocol.buffers import AnswerBuffer, BufferWanted, OfferBuffers
from codewave.protocol.client import Client
from codewave.protocol.requests import ReloadSettings

# These choose for a new conversation. One that is taken up again has made its own choice.
_FOR_NEW_ONES = ("model", "permission_mode")


@dataclass(frozen=True)
class Hold:
    """One that `is_joined` is in a host, and was only joined by a server that starts none."""

    client: Client
    source: ServedWorkspace | HostOpener
    is_joined: bool = False

    @property
    def is_remote(self) -> bool:
        return isinstance(self.source, HostOpener)

    @property
    def warnings(self) -> list[str]:
        """A host's are in its snapshot."""
        return [] if isinstance(self.source, HostOpener) else self.source.warnings

    async def reload_settings(self) -> None:
        await self.client.request(ReloadSettings())
        if isinstance(self.source, HostOpener):
            await asyncio.to_thread(self.source.reload_settings)


@contextlib.asynccontextmanager
async def hold(
    folder: str,
    flags: Mapping[str, Any],
    resume: str | None,
    listener: Listener,
    buffers: Buffers,
    *,
    hosted: bool,
) -> AsyncIterator[Hold]:
    """A conversation that is live in a host is joined. Any other gets a host only if it is `hosted`."""
    async with contextlib.AsyncExitStack() as stack:
        if hosted or resume:
            kept = {key: value for key, value in flags.items() if not (resume and key in _FOR_NEW_ONES)}
            opener = await stack.enter_async_context(HostOpener(folder, kept, recent=None))
            lender = await stack.enter_async_context(_Lender(buffers, listener))
            client = await opener.join(lender.hear, resume) if resume else None
            if hosted and not client:
                if resume and all(summary.id != resume for summary in await opener.earlier()):
                    raise _not_found(resume)
                client = await opener.connect(lender.hear, resume)
            if client:
                await lender.offer(client)
                yield Hold(client, opener, is_joined=not hosted)
                return
        workspace = await stack.enter_async_context(ServedWorkspace(folder, flags))
        own = await workspace.connect(listener, resume, buffers=buffers)
        if resume not in (None, own.snapshot.session_id):
            raise _not_found(resume)
        yield Hold(own, workspace)


def _not_found(session_id: str | None) -> UsageError:
    return UsageError(f"Session {session_id!r} was not found in this folder.", "Give its whole id.")


class _Lender:
    """Answers a host's wishes for the editor's buffers, and passes every other event on."""

    def __init__(self, buffers: Buffers, listener: Listener) -> None:
        self._buffers, self._listener = buffers, listener
        self._answering: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> "_Lender":
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    async def offer(self, client: Client) -> None:
        self._client = client
        if self._buffers.read:
            await client.request(OfferBuffers())

    def hear(self, event: Event) -> None:
        if isinstance(event, BufferWanted):
            self._answering.add(task := asyncio.create_task(self._answer(event)))
            task.add_done_callback(self._answering.discard)
        else:
            self._listener(event)

    async def _answer(self, wanted: BufferWanted) -> None:
        read, write, text = self._buffers.read, self._buffers.write, None
        if wanted.text is None and read:
            text = await read(wanted.path)
        elif wanted.text is not None and write:
            await write(wanted.path, wanted.text)
        with contextlib.suppress(CodeWaveError):  # The host has gone.
            await self._client.request(AnswerBuffer(wanted.id, text))
