"""All that the project's and the user's files define for a conversation."""

from dataclasses import dataclass

from codewave.config import Folders
from codewave.project.agent_types import AgentType, load_agent_types
from codewave.project.instructions import load_instructions
from codewave.project.places import Guarded
from codewave.project.prompt_commands import PromptCommand, load_prompt_commands
from codewave.project.skills import Skill, load_skills


@dataclass(frozen=True)
class Definitions:
    agent_types: dict[str, AgentType]
    instructions: str
    skills: dict[str, Skill]
    prompt_commands: dict[str, PromptCommand]
    problems: list[str]


def load_definitions(folders: Folders, is_guarded: Guarded, *, trusted: bool) -> Definitions:
    """Reads files, so call it in a thread."""
    agent_types, of_types = load_agent_types(folders, is_guarded, trusted=trusted)
    instructions, of_instructions = load_instructions(folders, is_guarded)
    skills, of_skills = load_skills(folders, is_guarded)
    commands, of_commands = load_prompt_commands(folders, is_guarded)
    return Definitions(
        agent_types, instructions, skills, commands, of_types + of_instructions + of_skills + of_commands
    )
