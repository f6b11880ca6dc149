"""CodeWave: a coding agent whose long work never blocks the conversation."""

# Spelled out because importing `typing` would add to every keeper's start and memory.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from codewave.agent.agent import Agent
    from codewave.core.handle import AgentHandle
    from codewave.core.workspace import Workspace
    from codewave.errors import AgentTerminating, CodeWaveError
    from codewave.records import BackgroundTask

__all__ = ["Agent", "AgentHandle", "AgentTerminating", "BackgroundTask", "CodeWaveError", "Workspace"]

_HOMES = {
    "Agent": "codewave.agent.agent",
    "AgentHandle": "codewave.core.handle",
    "AgentTerminating": "codewave.errors",
    "BackgroundTask": "codewave.records",
    "CodeWaveError": "codewave.errors",
    "Workspace": "codewave.core.workspace",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'codewave' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)
