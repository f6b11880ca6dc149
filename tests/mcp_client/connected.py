import sys
from pathlib import Path
from types import SimpleNamespace

from codewave.events import Approval
from codewave.mcp.tool import McpTool

SDK_SERVER = (sys.executable, str(Path(__file__).with_name("sdk_server.py")))
PAGED_SERVER = (sys.executable, "-S", str(Path(__file__).with_name("paged_server.py")))


class Connected:
    def __init__(self, servers, gate):
        self.servers, self.gate, self.shown = servers, gate, []

    @property
    def server(self):
        return self.servers.named("trial")

    def tools(self):
        listed = self.servers.listed_tools().items()
        return {name: McpTool(name, "trial", spec, self.servers, self.gate) for name, (_, spec) in listed}

    async def call(self, name, **arguments):
        running = SimpleNamespace(progress=self.shown.append, if_interrupted=lambda _describe: None)
        return await self.tools()[f"mcp__trial__{name}"].run(arguments, running)


class Answering:
    """Gives these answers in turn. None declines."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, request):
        self.asked.append(request)
        if (answer := self.answers.pop(0)) is None:
            return Approval("deny")
        return Approval("once", answer=answer if isinstance(answer, tuple) else (answer,))
