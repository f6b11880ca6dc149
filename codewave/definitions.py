"""All that the project's and the user's files define for a conversation."""

from dataclasses import dataclass

from codewave.config import Folders
from codewave.project.agent_types import AgentType, load_agent_types


@dataclass(frozen=True)
class Definitions:
    agent_types: dict[str, AgentType]
    problems: list[str]
    instructions: str = ""


def load_definitions(folders: Folders, *, trusted: bool) -> Definitions:
    """Reads files, so call it in a thread."""
    agent_types, problems = load_agent_types(folders, trusted=trusted)
    return Definitions(agent_types, problems)
