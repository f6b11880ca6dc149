"""The Skill tool."""

from collections.abc import Mapping

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.errors import ToolError
from codewave.permissions.actions import Permit, UseTool
from codewave.project.skills import Skill
from codewave.tools.typed import Parameters, TypedTool

# Every request carries the list, so many skills share this room.
MAX_LISTED_CHARACTERS = 16_000


class SkillParameters(Parameters):
    skill: str = Field(description="Its name")
    args: str = ""


class SkillTool(TypedTool[SkillParameters]):
    name = "Skill"
    parameters = SkillParameters
    side_by_side = True

    def __init__(self, skills: Mapping[str, Skill], permit: Permit) -> None:
        self._permit = permit
        self._skills = dict(sorted(skills.items()))
        share = MAX_LISTED_CHARACTERS // max(len(skills), 1)
        listed = "".join(f"\n- {name}: {skill.description[:share]}" for name, skill in self._skills.items())
        self.description = f"Load a skill's instructions before starting a task that it fits. Skills:{listed}"

    async def perform(self, arguments: SkillParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        if not (skill := self._skills.get(arguments.skill.strip().removeprefix("/").lower())):
            raise ToolError(
                f"There is no skill {arguments.skill!r}.", f"There are: {', '.join(self._skills)}."
            )
        return ToolOutput(skill.expand(arguments.args))
