"""What people's files define for a conversation."""

from collections.abc import Mapping
from typing import Self

from codewave.base.values import dataclass
from codewave.config import Folders, Settings
from codewave.project.agent_types import AgentType, load_agent_types
from codewave.project.instructions import load_instructions
from codewave.project.places import Guarded
from codewave.project.prompt_commands import PromptCommand, load_prompt_commands
from codewave.project.skills import Skill, load_skills


@dataclass(frozen=True)
class Definitions:
    agent_types: dict[str, AgentType]
    instructions: str
    skills: Mapping[str, Skill]
    commands: Mapping[str, PromptCommand]
    warnings: tuple[str, ...]

    @classmethod
    def load(cls, folders: Folders, settings: Settings, guards: Guarded) -> Self:
        """Blocks."""
        agent_types, of_types = load_agent_types(
            folders, guards, trusted=settings.trust, trusted_above=settings.trusted_above
        )
        instructions, of_instructions = load_instructions(folders, guards)
        skills, of_skills = load_skills(folders, guards)
        commands, of_commands = load_prompt_commands(folders, guards)
        warnings = (*of_types, *of_instructions, *of_skills, *of_commands)
        return cls(agent_types, instructions, skills, commands, warnings)
