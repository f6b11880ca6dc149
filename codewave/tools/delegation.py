"""The tools that start a subagent or a workflow."""

from typing import Literal

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.text import last_lines
from codewave.delegation.subagents import Subagents
from codewave.delegation.workflows import Workflows
from codewave.permissions.actions import Permit, UseTool
from codewave.project.workflows import StepDefinition, check_steps
from codewave.tasks.task import bounded_answer
from codewave.tools.bash import left_running, still_running
from codewave.tools.typed import Parameters, TypedTool


class AgentParameters(Parameters):
    description: str = Field(description="A few words for the user")
    prompt: str = Field(pattern=r"\S")
    subagent_type: str = ""
    run_in_background: bool = False
    resume: str = Field("", description="The task id of a finished subagent, to continue it")
    isolation: Literal["worktree"] | None = Field(None, description="Its own git branch and checkout of HEAD")


class AgentTool(TypedTool[AgentParameters]):
    name = "Agent"
    description = (
        "Give a self-contained task to a subagent, which sees only your prompt and returns a report. "
        "Calls in one reply run side by side."
    )
    parameters = AgentParameters
    side_by_side = True

    def __init__(self, subagents: Subagents, permit: Permit) -> None:
        self._subagents, self._permit = subagents, permit
        types = "".join(f"\n- {kind.name}: {kind.description}" for kind in subagents.types.values())
        self.listing = f"Types of subagent, for the Agent tool:{types}"

    async def perform(self, arguments: AgentParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        task = self._subagents.start(
            arguments.description,
            arguments.prompt,
            arguments.subagent_type,
            background=arguments.run_in_background,
            resume=arguments.resume,
            isolated=bool(arguments.isolation),
        )
        if task.background:
            return left_running(task, "Started in the background.")
        stopped = "The subagent was stopped. Its log ended with:"
        call.if_interrupted(
            lambda: (
                still_running(task) if task.background else f"{stopped}\n{last_lines(task.tail, 30, 3000)}"
            )
        )
        task.on_progress = call.progress
        with call.releasable(task.release):
            await task.attend()
        if task.background:
            return left_running(task, "The user sent it to the background.")
        footer = f"To continue this subagent, give its id as resume.\ntask_id: {task.id}"
        if task.state.status == "completed":
            return ToolOutput(f"{bounded_answer(task.record)}\n\n{footer}")
        return ToolOutput(f"The subagent {task.state.status}. {task.state.reason or ''}\n{footer}", "error")


class WorkflowParameters(Parameters):
    description: str
    steps: tuple[StepDefinition, ...] = ()
    resume: str = Field("", description="An earlier workflow's task id; reruns what did not complete")


class WorkflowTool(TypedTool[WorkflowParameters]):
    name = "Workflow"
    description = (
        "Run steps in the background as one task with one notification. Each step has run or prompt, and "
        "starts once the steps that it needs have completed; a prompt step is given their results."
    )
    parameters = WorkflowParameters

    def __init__(self, workflows: Workflows, permit: Permit) -> None:
        self._workflows, self._permit = workflows, permit
        self.unlisted = () if workflows.has_machines else ("machine",)

    async def perform(self, arguments: WorkflowParameters, call: Call) -> ToolOutput:
        await self._permit.check(UseTool(self.name))
        call.if_interrupted(lambda: "The workflow had not begun.")
        if arguments.resume:
            steps = check_steps(arguments.steps) if arguments.steps else ()
            task = await self._workflows.resume(arguments.description, arguments.resume, steps)
        else:
            task = await self._workflows.start(arguments.description, check_steps(arguments.steps))
        return left_running(task, "Started in the background.")
