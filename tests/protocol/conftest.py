"""Clients to which everything comes through JSON, as it would over a socket."""

import asyncio
import contextlib
import json

import pytest

from codewave import Workspace
from codewave.core.client import LocalClient
from codewave.protocol import codec


class JsonClient:
    """Keeps a snapshot of its own, made of nothing but the first one and the events."""

    def __init__(self):
        self.events = []
        self.has_heard = asyncio.Event()

    async def connect(self, workspace, conversation=None):
        self.inner = (
            await workspace.connect(self.hear)
            if conversation is None
            else LocalClient(workspace, conversation, self.hear)
        )
        self.snapshot = codec.load(json.loads(codec.encode(self.inner.snapshot)))
        return self

    def hear(self, event):
        self.events.append(codec.load(json.loads(codec.encode(event))))
        assert self.events[-1] == event
        self.snapshot.apply(self.events[-1])
        self.has_heard.set()

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def request(self, request):
        sent = codec.load(json.loads(codec.encode(request)))
        assert sent == request
        answer = await self.inner.request(sent)
        received = codec.load_answer(request, json.loads(codec.encode_answer(1, sent, answer)))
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
                open_one = workspace.conversations[0] if workspace.conversations else None
                return await JsonClient().connect(workspace, open_one)

            yield workspace, join
        assert faults == []

    return serve
