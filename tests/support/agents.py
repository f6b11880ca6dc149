"""Real conversations for tests of the core, and readers of what the model was told."""

import asyncio
import contextlib
import re

from codewave import Workspace, events
from codewave.core.client import LocalClient
from codewave.protocol.requests import Submit
from tests.support.waiting import number_in, until


class Talk:
    """A conversation, with every event that it emitted."""

    def __init__(self, workspace, conversation, seen):
        self.workspace, self.conversation, self.events = workspace, conversation, seen
        self.agent, self.handle = conversation.agent, conversation.handle

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def records(self, kind):
        return [record for record in self.agent.session.records if isinstance(record, kind)]

    @property
    def tasks(self):
        return self.conversation.tasks.current()

    def listen(self, listener):
        self.conversation.audience.listeners.append(listener)

    async def submit(self, line):
        """As a front end does, and gives a slash command's answer."""
        return await self.request(Submit(line))

    async def request(self, request):
        return await LocalClient(self.workspace, self.conversation, lambda _event: None).request(request)

    async def attached(self):
        await until(lambda: [e.releasable for e in self.seen(events.ReleasableChanged)][-1:] == [True])

    async def noticed(self, count=1):
        await until(lambda: len(self.seen(events.Noticed)) >= count, f"{count} notices")


@contextlib.asynccontextmanager
async def opened(project, approve=None, kind=Workspace, **settings):
    loop, faults = asyncio.get_running_loop(), []
    loop.set_exception_handler(lambda _loop, context: faults.append(context))
    defaults = {"permission_mode": "bypass", "retry": {"limit": 0, "first_delay": 0}}
    async with kind.open(project, **{**defaults, **settings}) as workspace:
        yield await talk_in(workspace, approve)
    assert faults == []


async def talk_in(workspace, approve=None, resume=None):
    seen = []
    handle = await workspace.create_agent(resume=resume, on_event=seen.append, approve=approve)
    return Talk(workspace, next(c for c in workspace.conversations if c.handle is handle), seen)


def waits_for(name, then="true"):
    """A command that writes its process id to NAME.pid, and goes on once the file NAME exists."""
    return f"echo $$ > {name}.pid; until [ -e {name} ]; do sleep 0.01; done; {then}"


async def pid_of(project, name):
    return await until(lambda: number_in(project / f"{name}.pid"), f"the start of {name}")


def field(text, name):
    return re.search(rf"^{name}: (.+)$", text, re.MULTILINE)[1]


def notices_in(text):
    """Each notice as a dict of its elements."""
    return [
        dict(re.findall(r"<([\w-]+)>(.*?)</\1>", body, re.DOTALL))
        for body in re.findall(r"<task-notification>(.*?)</task-notification>", text, re.DOTALL)
    ]
