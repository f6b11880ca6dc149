"""The built-in tools. They are the same in every mode, since a change would void the provider's cache."""

from collections.abc import Callable, Mapping
from pathlib import Path

from codewave.agent.briefing import Source, fixed
from codewave.agent.file_memory import FileMemory
from codewave.agent.protocols import Tool
from codewave.delegation.subagents import Subagents
from codewave.delegation.workflows import Workflows
from codewave.files.buffers import Buffers
from codewave.files.writer import FileWriter
from codewave.languages.servers import LanguageServers
from codewave.permissions.gate import Gate
from codewave.project.skills import Skill
from codewave.tasks.scope import TaskScope
from codewave.tools.asking import AskUserQuestionTool
from codewave.tools.bash import BashTool
from codewave.tools.delegation import AgentTool, WorkflowTool
from codewave.tools.edit import EditTool, WriteTool
from codewave.tools.planning import ExitPlanModeTool, TodoWriteTool
from codewave.tools.read import ReadTool
from codewave.tools.search import GlobTool, GrepTool
from codewave.tools.skill import SkillTool
from codewave.tools.symbols import FindSymbolTool
from codewave.tools.tasks import TaskInputTool, TaskListTool, TaskOutputTool, TaskStopTool
from codewave.tools.web_fetch import WebFetchTool

# Tools, and what the model must be told beside each one, by its name.
Toolset = tuple[list[Tool], dict[str, Source]]


def working_tools(
    root: Path,
    scope: TaskScope,
    gate: Gate,
    files: FileMemory,
    writer: FileWriter,
    buffers: Buffers | None,
    languages: LanguageServers | None,
    timeout: float,
) -> Toolset:
    """Those that a subagent may have too."""
    tools: list[Tool] = [
        BashTool(scope, gate, timeout),
        ReadTool(root, gate, files.for_tools, buffers),
        EditTool(root, gate, files.for_tools, writer, buffers, languages),
        WriteTool(root, gate, files.for_overwriting, writer, buffers, languages),
        GlobTool(root, gate),
        GrepTool(root, gate),
        TaskOutputTool(scope, gate),
        TaskStopTool(scope, gate),
        TaskInputTool(scope, gate),
        WebFetchTool(gate),
    ]
    about: dict[str, Source] = {BashTool.name: scope.machines.briefing}
    if languages is None:
        return tools, about
    symbols = FindSymbolTool(root, gate, languages)
    return [*tools, symbols], {**about, symbols.name: symbols.briefing}


def leading_tools(
    scope: TaskScope,
    gate: Gate,
    subagents: Subagents,
    workflows: Workflows,
    skills: Mapping[str, Skill],
    is_planning: Callable[[], bool],
) -> Toolset:
    """Those of the main agent alone."""
    agent, skill = AgentTool(subagents, gate), SkillTool(skills, gate)
    tools: list[Tool] = [
        agent,
        WorkflowTool(workflows, gate),
        TodoWriteTool(gate),
        TaskListTool(scope, gate),
        AskUserQuestionTool(gate),
        ExitPlanModeTool(gate, is_planning, bool(gate.approver)),
        skill,
    ]
    return tools, {
        agent.name: fixed({"the types of subagent": agent.listing}),
        skill.name: fixed({"the skills": skill.listing}),
    }
