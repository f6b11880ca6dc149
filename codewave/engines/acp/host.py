"""What a conversation lends to an outside agent."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from codewave.config import PermissionMode
from codewave.events import Approver, Listener
from codewave.files.writer import FileWriter
from codewave.permissions.actions import Permit
from codewave.tasks.scope import TaskScope


@dataclass(frozen=True)
class Host:
    name: str
    project: Path
    tasks: TaskScope
    permit: Permit
    approver: Approver | None
    writer: FileWriter
    listener: Listener
    cancel_timeout: float
    mode: Callable[[], PermissionMode]

    @property
    def label(self) -> str:
        return f"acp:{self.name}"
