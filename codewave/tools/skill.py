"""The Skill tool."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.errors import ToolError
from codewave.permissions.actions import Permit, ReadPath, UseTool
from codewave.project.skills import Skill
from codewave.tools.typed import Parameters, TypedTool

# Every request carries the list, so many skills share this room.
MAX_LISTED_CHARACTERS = 16_000


class SkillParameters(Parameters):
    skill: str = Field(description="Its name")
    args: str = ""


class SkillTool(TypedTool[SkillParameters]):
    name = "Skill"
    description = "Load one of the listed skills, before starting a task that it fits."
    parameters = SkillParameters
    side_by_side = True

    def __init__(self, skills: Mapping[str, Skill], permit: Permit) -> None:
        self._permit = permit
        self._skills = dict(sorted(skills.items()))
        share = MAX_LISTED_CHARACTERS // max(len(skills), 1)
        listed = "".join(
            f"\n- {name}" if self._guarded_target(skill) else f"\n- {name}: {_cut(skill.description, share)}"
            for name, skill in self._skills.items()
        )
        self.listing = listed and f"Skills, for the Skill tool:{listed}"

    async def perform(self, arguments: SkillParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        if not (skill := self._skills.get(arguments.skill.strip().removeprefix("/").lower())):
            known = ", ".join(self._skills) or "none"
            raise ToolError(f"There is no skill {arguments.skill!r}.", f"There are: {known}.")
        if target := await asyncio.to_thread(self._guarded_target, skill):
            await self._permit.check(ReadPath(self.name, target))
        return ToolOutput(skill.expand(arguments.args))

    def _guarded_target(self, skill: Skill) -> Path | None:
        """A link must not make a skill, and its description, of a file that `Read` would not give."""
        target = skill.link_target
        return target if target and (self._permit.hides(target) or self._permit.withholds(target)) else None


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
