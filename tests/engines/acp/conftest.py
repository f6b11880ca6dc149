import contextlib
import json
import sys
from pathlib import Path

import pytest

from codewave import Workspace
from codewave.events import Approval, Warned


class Driven:
    """A conversation whose model is an outside agent. Approvals are answered with `answer`."""

    def __init__(self, log):
        self.events, self.questions, self.answer = [], [], Approval("once")
        self._log = log

    async def approve(self, request):
        self.questions.append(request)
        return self.answer if isinstance(self.answer, Approval) else await self.answer()

    def send(self, code):
        return self.agent.send(f"#!{code}")

    async def run(self, code):
        outcome = await self.send(code)
        await self.agent.when_idle()
        return outcome

    async def value_of(self, expression, first="pass"):
        outcome = await self.run(f"{first}\nsay(json.dumps({expression}))")
        assert outcome.status == "completed", outcome
        return json.loads(outcome.text)

    def records(self, kind):
        return [record for record in self.agent.session.records if isinstance(record, kind)]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def warnings(self):
        return "\n".join(event.text for event in self.seen(Warned))

    def received(self, method):
        """The agent's messages of this method. None gives the answers to its requests."""
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]

    def prompts(self):
        return [message["params"]["prompt"][0]["text"] for message in self.received("session/prompt")]


@pytest.fixture
def scripted_command(tmp_path):
    return [
        sys.executable,
        "-S",
        str(Path(__file__).with_name("scripted_agent.py")),
        str(tmp_path / "received"),
    ]


@pytest.fixture
async def drive(project, tmp_path, scripted_command):
    async with contextlib.AsyncExitStack() as stack:

        async def drive(quirk="", command=scripted_command, model="acp:other", **settings):
            driven = Driven(tmp_path / "received")
            agents = {"other": {"command": command, "env": {"QUIRK": quirk}}}
            opening = Workspace.open(project, model=model, agents=agents, **settings)
            driven.workspace = await stack.enter_async_context(opening)
            driven.handle = await driven.workspace.create_agent(
                on_event=driven.events.append, approve=driven.approve
            )
            driven.agent = driven.handle.agent
            return driven

        yield drive
