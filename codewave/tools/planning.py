"""The tools with which a model plans: its to-do list, and the way out of plan mode."""

from collections.abc import Callable
from typing import Literal

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.values import dataclass
from codewave.errors import ToolError
from codewave.permissions.actions import AcceptPlan, Permit, UseTool
from codewave.tools.typed import Parameters, TypedTool


class Todo(Parameters):
    content: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoParameters(Parameters):
    todos: list[Todo]


@dataclass
class TodoWriteTool(TypedTool[TodoParameters]):
    """The list lives in the call itself, where front ends and compaction read it."""

    name = "TodoWrite"
    description = "Show the user a checklist for work of several steps. Give the whole list each time."
    parameters = TodoParameters

    permit: Permit

    async def perform(self, arguments: TodoParameters, call: Call) -> ToolOutput:
        await self.permit.check(UseTool(self.name))
        done = sum(todo.status == "completed" for todo in arguments.todos)
        return ToolOutput(f"{done} of {len(arguments.todos)} done.")


class PlanParameters(Parameters):
    plan: str


@dataclass
class ExitPlanModeTool(TypedTool[PlanParameters]):
    name = "ExitPlanMode"
    description = "Only in plan mode: present your plan, in Markdown. If the user accepts it, plan mode ends."
    parameters = PlanParameters

    permit: Permit
    is_planning: Callable[[], bool]
    is_attended: bool

    async def perform(self, arguments: PlanParameters, call: Call) -> ToolOutput:
        if not self.is_planning():
            raise ToolError("Plan mode is off, so there is no plan to accept.", "Go on with the work.")
        if not self.is_attended:
            raise ToolError("Nobody is here to accept a plan.", "Give the whole plan as your answer.")
        await self.permit.check(AcceptPlan(self.name, arguments.plan))
        return ToolOutput("The user accepted the plan. Carry it out.")
