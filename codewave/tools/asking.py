"""The tool with which a model asks the person to choose."""

from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.values import dataclass
from codewave.events import Choices, Option
from codewave.permissions.actions import UseTool
from codewave.permissions.gate import Gate
from codewave.tools.typed import Parameters, TypedTool


class Offered(Parameters):
    label: str = Field(pattern=r"\S", max_length=200)
    description: str = Field("", max_length=1000)


class Asked(Parameters):
    question: str = Field(pattern=r"\S", max_length=10_000)
    options: list[Offered] = Field(min_length=2, max_length=7, description="2 to 7, the best first")
    multiSelect: bool = False  # The spelling that models know
    header: SkipJsonSchema[object] = None  # They add it from habit, and need not hear that it is not shown.

    @field_validator("options", mode="before")
    @classmethod
    def _labels_alone_will_do(cls, given: object) -> object:
        return (
            [{"label": o} if isinstance(o, str) else o for o in given] if isinstance(given, list) else given
        )


class AskParameters(Parameters):
    questions: list[Asked] = Field(min_length=1, max_length=4)


@dataclass
class AskUserQuestionTool(TypedTool[AskParameters]):
    name = "AskUserQuestion"
    description = "Ask the user up to 4 multiple-choice questions. They can also answer in their own words."
    parameters = AskParameters

    gate: Gate

    async def perform(self, arguments: AskParameters, call: Call) -> ToolOutput:
        await self.gate.check(UseTool(self.name))
        if self.gate.approver is None:
            return ToolOutput("Nobody is here to answer. Choose the safest option, and say so.", "error")
        lines: list[str] = []
        call.if_interrupted(lambda: "\n".join([*lines, "The user gave no further answer."]))
        for asked in arguments.questions:
            options = tuple(Option(each.label, each.description) for each in asked.options)
            answer = await self.gate.inquire(self.name, asked.question, Choices(options, asked.multiSelect))
            said = (
                "The user chose not to answer."
                if answer is None
                else f"Answer: {'; '.join(answer) or 'none'}"
            )
            lines += [asked.question] * (len(arguments.questions) > 1) + [said]
        return ToolOutput("\n".join(lines))
