"""A server's tool, as the model calls it."""

import json
from dataclasses import dataclass, replace
from typing import Any

from codewave.agent.protocols import Call, ToolOutput
from codewave.llm.request import ToolSpec
from codewave.mcp.server import McpServer
from codewave.permissions.actions import Permit, UseOutsideTool


@dataclass(frozen=True)
class McpTool:
    """`listed` has the name by which the server knows it."""

    name: str
    listed: ToolSpec
    server: McpServer
    permit: Permit
    side_by_side: bool = False

    @property
    def spec(self) -> ToolSpec:
        return replace(self.listed, name=self.name)

    async def run(self, arguments: dict[str, Any], call: Call) -> ToolOutput:
        call.if_interrupted(lambda: "The server had not been called.")
        await self.permit.check(UseOutsideTool(self.name, json.dumps(arguments, ensure_ascii=False)))
        call.if_interrupted(lambda: "The server was told to stop, but the call may have taken effect.")
        return await self.server.call(self.listed.name, arguments, call.progress)
