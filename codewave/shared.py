"""What the conversations of one workspace have in common."""

import asyncio
import os
from dataclasses import dataclass, field

from codewave.base.concurrency import Changes
from codewave.config import Folders, OutsideAgentSettings, Settings
from codewave.errors import UsageError
from codewave.files.writer import FileWriter
from codewave.llm.pool import ModelPool
from codewave.mcp.servers import McpServers
from codewave.project.mcp_file import load_mcp_file
from codewave.tasks.spawner import Spawner

SOCKET_VARIABLE = "CODEWAVE_SOCKET"


def outside_agent(spec: str | None) -> str | None:
    """The NAME of `acp:NAME`."""
    provider, _, name = (spec or "").partition(":")
    return name.strip() if provider.strip().lower() == "acp" else None


@dataclass
class Shared:
    folders: Folders
    settings: Settings
    warnings: list[str]
    control_socket: str = ""
    spawner: Spawner = field(default_factory=Spawner)
    writer: FileWriter = field(default_factory=FileWriter)
    task_changes: Changes = field(default_factory=Changes)

    def __post_init__(self) -> None:
        self.models = ModelPool(self.settings)
        self.subagent_slots = asyncio.Semaphore(self.settings.max_subagents)
        from_file, problems = load_mcp_file(self.folders.project) if self.settings.trust else ({}, [])
        self.warnings += problems
        if not self.settings.trust and os.path.lexists(path := self.folders.project / ".mcp.json"):
            self.warnings.append(
                f"Ignored {path}, because this folder is not trusted. Start with --trust to use it."
            )
        self.mcp = McpServers({**from_file, **self.settings.mcp}, self.folders.project, self.environment)

    def check_model(self, spec: str) -> str:
        """The usual spelling of a model or an outside agent. Raises UsageError if it cannot be used."""
        if (name := outside_agent(spec)) is None:
            return self.models.get(spec).choice.label
        self.agent_settings(name)
        return f"acp:{name}"

    def agent_settings(self, name: str) -> OutsideAgentSettings:
        if name not in self.settings.agents:
            remedy = f'Set it in config.toml, as [agents.{name or "NAME"}] with command = ["PROGRAM", ...].'
            raise UsageError(f"There is no outside agent {name!r}.", remedy)
        return self.settings.agents[name]

    def environment(self) -> dict[str, str]:
        """For commands and other programs: ours, without the model's key."""
        hidden = {*self.models.secret_variables(), SOCKET_VARIABLE}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        return environment | ({SOCKET_VARIABLE: self.control_socket} if self.control_socket else {})

    async def close(self) -> None:
        await asyncio.gather(self.spawner.close(), self.models.close(), self.mcp.close())
