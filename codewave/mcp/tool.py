"""A server's tool, as the model calls it."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.redaction import redact_text
from codewave.base.values import dataclass
from codewave.errors import ToolError
from codewave.llm.request import ToolSpec
from codewave.mcp.asking import Person
from codewave.mcp.servers import McpServers
from codewave.permissions.actions import UseOutsideTool
from codewave.permissions.gate import Gate


@dataclass(frozen=True)
class McpTool:
    """`listed` has the name by which the server knows it."""

    name: str
    server: str
    listed: ToolSpec
    servers: McpServers
    gate: Gate
    side_by_side: bool = False

    @property
    def spec(self) -> ToolSpec:
        return replace(self.listed, name=self.name)

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        server, tool = self.servers.named(self.server), self.listed.name
        if server.offer and all(spec.name != tool for spec in server.offer.tools):
            raise ToolError(f"The MCP server {self.server} no longer has this tool.")
        call.if_interrupted(lambda: "The server had not been called.")
        await self.gate.check(UseOutsideTool(self.name, json.dumps(arguments, ensure_ascii=False)))
        call.if_interrupted(lambda: "The server was told to stop, but the call may have taken effect.")
        person = Person(partial(self.gate.inquire, self.name), self.servers.environment)
        output = await server.request(lambda link: link.call(tool, arguments, call.progress, person))
        return replace(output, text=redact_text(output.text, server.secrets))
