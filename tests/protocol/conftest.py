"""Clients to which everything comes through JSON, as it would over a socket."""

import asyncio
import contextlib

import pytest

from codewave import Workspace
from codewave.protocol import codec


class JsonClient:
    """Keeps a snapshot of its own, made of nothing but the first one and the events."""

    def __init__(self):
        self.events = []

    async def connect(self, workspace, resume=None):
        self.inner = await workspace.connect(self.hear, resume)
        self.snapshot = codec.decode(codec.encode(self.inner.snapshot))
        return self

    def hear(self, event):
        self.events.append(codec.decode(codec.encode(event)))
        assert self.events[-1] == event
        self.snapshot.apply(self.events[-1])

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def request(self, request):
        sent = codec.decode(codec.encode(request))
        assert sent == request
        answer = await self.inner.request(sent)
        received = codec.decode_answer(request, codec.encode_answer(sent, answer))
        assert received == answer
        return received


@pytest.fixture
def served(project):
    """`async with served(**settings) as (workspace, join)`. Each `await join()` is one more client."""

    @contextlib.asynccontextmanager
    async def serve(**settings):
        faults = []
        asyncio.get_running_loop().set_exception_handler(lambda _loop, context: faults.append(context))
        async with Workspace.open(project, retry={"limit": 1, "first_delay": 0}, **settings) as workspace:

            async def join():
                open_one = workspace.conversations[0].id if workspace.conversations else None
                return await JsonClient().connect(workspace, open_one)

            yield workspace, join
        assert faults == []

    return serve
