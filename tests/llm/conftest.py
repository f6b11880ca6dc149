import asyncio
from dataclasses import replace

import pytest

from codewave.config import Settings
from codewave.events import Retrying, TextDelta, Warned
from codewave.llm.choice import choose_model
from codewave.llm.model import Model
from codewave.llm.request import Request, ToolSpec
from codewave.records import UserMessage

BASH = ToolSpec("Bash", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}})


class Client:
    """A real Model, and the events that it gave."""

    def __init__(self, choice):
        self.model = Model(choice)
        self.label = choice.label
        self.key = choice.api_key
        self.events = []
        self.has_heard = asyncio.Event()

    async def ask(self, *messages, system="Be brief.", tools=(), spent=None):
        request = Request(system, messages or [UserMessage(text="Hello")], [BASH, *tools], "session-1")
        return await self.model.reply(request, self._hear, spent)

    def _hear(self, event):
        self.events.append(event)
        self.has_heard.set()

    def start(self):
        return asyncio.create_task(self.ask())

    @property
    def retries(self):
        return [event for event in self.events if isinstance(event, Retrying)]

    @property
    def warnings(self):
        return [event.text for event in self.events if isinstance(event, Warned)]

    @property
    def shown(self):
        """The text that a screen would show: a retry voids what came before it."""
        text = ""
        for event in self.events:
            if isinstance(event, Retrying):
                text = ""
            elif isinstance(event, TextDelta):
                text += event.text
        return text


@pytest.fixture
async def connect(model):
    """Makes clients of the scripted server."""
    clients = []

    def make(wire="chat", spec=None, **settings):
        spec = spec or ("anthropic:scripted" if wire == "messages" else "openai:scripted")
        usual = {
            "base_url": model.url,
            "api_key": "key-that-must-stay-secret",
            "retry": {"limit": 3, "first_delay": 0},
        }
        choice = choose_model(spec, Settings(model=spec, **usual | settings))
        clients.append(Client(replace(choice, wire=wire)))
        return clients[-1]

    yield make
    for client in clients:
        await client.model.close()


@pytest.fixture(params=["chat", "messages", "responses"])
def wire(request):
    return request.param


@pytest.fixture
def client(connect, wire):
    return connect(wire)
