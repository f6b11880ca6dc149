"""All that the project's and the user's files define for a conversation."""

from dataclasses import dataclass

from codewave.config import Folders
from codewave.project.agent_types import AgentType, load_agent_types
from codewave.project.instructions import load_instructions
from codewave.project.prompt_commands import PromptCommand, load_prompt_commands
from codewave.project.skills import Skill, load_skills


@dataclass(frozen=True)
class Definitions:
    agent_types: dict[str, AgentType]
    instructions: str
    skills: dict[str, Skill]
    prompt_commands: dict[str, PromptCommand]
    problems: list[str]


def load_definitions(folders: Folders, *, trusted: bool) -> Definitions:
    """Reads files, so call it in a thread."""
    agent_types, of_types = load_agent_types(folders, trusted=trusted)
    instructions, of_instructions = load_instructions(folders)
    skills, of_skills = load_skills(folders)
    commands, of_commands = load_prompt_commands(folders)
    return Definitions(
        agent_types, instructions, skills, commands, of_types + of_instructions + of_skills + of_commands
    )
