"""What the conversations of one workspace have in common."""

import asyncio
import os
from dataclasses import dataclass, field

from codewave.concurrency import Changes
from codewave.config import Folders, Settings
from codewave.files.writer import FileWriter
from codewave.llm.pool import ModelPool
from codewave.tasks.spawner import Spawner

SOCKET_VARIABLE = "CODEWAVE_SOCKET"


@dataclass
class Shared:
    folders: Folders
    settings: Settings
    control_socket: str = ""
    spawner: Spawner = field(default_factory=Spawner)
    writer: FileWriter = field(default_factory=FileWriter)
    task_changes: Changes = field(default_factory=Changes)

    def __post_init__(self) -> None:
        self.models = ModelPool(self.settings)
        self.subagent_slots = asyncio.Semaphore(self.settings.max_subagents)

    def environment(self) -> dict[str, str]:
        """For commands and other programs: ours, without the model's key."""
        hidden = {*self.models.secret_variables(), SOCKET_VARIABLE}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        return environment | ({SOCKET_VARIABLE: self.control_socket} if self.control_socket else {})

    async def close(self) -> None:
        await asyncio.gather(self.spawner.close(), self.models.close())
