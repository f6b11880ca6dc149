"""Carries out a submitted line: a prompt, a command of the person's, or one that acts on a conversation."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast, get_args

from codewave.base.text import plain
from codewave.config import Effort, PermissionMode
from codewave.core.conversation import Conversation
from codewave.core.costs import cost_report
from codewave.core.mcp_desk import McpDesk, Stopped
from codewave.core.merging import merge
from codewave.errors import FileError, UsageError
from codewave.events import PromptsReturned, Queued, Renamed
from codewave.project.workflows import load_workflow, workflow_names
from codewave.protocol.requests import Answer, Submit
from codewave.protocol.slash import COMMANDS, SlashCommand, parse

if TYPE_CHECKING:
    from codewave.core.workspace import Workspace

_MAX_NAME_CHARACTERS = 80
_EFFORTS = ("default", *get_args(Effort))


def own_commands(conversation: Conversation, mcp: McpDesk) -> dict[str, SlashCommand]:
    """The servers' prompts and the person's commands and skills, less those that a built-in one hides."""
    return mcp.commands | {
        name: SlashCommand(name, own.description, f"[{own.argument_hint.strip('[]<>') or '…'}]")
        for name, own in conversation.prompt_commands.items()
        if name not in COMMANDS
    }


async def submit(
    workspace: "Workspace", conversation: Conversation, mcp: McpDesk, line: Submit
) -> Answer | None:
    typed = line.text
    settled = partial(workspace.tools_settled, mcp.servers) if line.waits_for_tools else None
    if settled and typed.lower().startswith("/mcp"):
        await settled()
    try:
        if not isinstance(prompt := await _prompt_in(workspace, conversation, mcp, line), Submit):
            return prompt
        prompt = await mcp.attach(prompt, typed)
    except Stopped:
        conversation.audience.emit(PromptsReturned((Queued(line.id, typed),)))
        return None
    await conversation.submit(prompt, settled)
    return None


async def _prompt_in(
    workspace: "Workspace", conversation: Conversation, mcp: McpDesk, line: Submit
) -> Submit | Answer | None:
    """Carries out a line that is no prompt."""
    if invocation := parse(line.text, own_commands(conversation, mcp)):
        name, argument = invocation.command.name, invocation.argument
        if name == "steer":
            line = replace(line, text=argument, steer=True)
        elif name in mcp.commands and name not in conversation.prompt_commands:
            line = await mcp.prompt(line, name, argument)
        elif name not in COMMANDS:
            line = replace(line, text=conversation.prompt_commands[name].expand(argument))
        elif line.piped.strip():
            raise UsageError(f"/{name} takes no piped input.", "Leave the pipe out.")
        elif name == "compact":
            conversation.worker.compact(argument, line.id)
            return None
        else:
            return await _run(workspace, conversation, mcp, name, argument)
    elif not (line.text + line.piped).strip():
        raise UsageError("There is no prompt.", "Give some text.")
    return line


async def _run(
    workspace: "Workspace", conversation: Conversation, mcp: McpDesk, name: str, argument: str
) -> Answer:
    handle, folders = conversation.handle, workspace.folders
    match name:
        case "background":
            return Answer(
                "Sent to the background."
                if conversation.background()
                else "Nothing is running in the foreground."
            )
        case "cancel":
            return Answer("Cancelled." if mcp.cancel() | conversation.cancel() else "No turn is running.")
        case "model":
            if argument:
                handle.set_model(argument)
            hint = "" if argument else " /model PROVIDER:NAME changes it."
            return Answer(f"The model is {handle.agent.options.model or 'not set'}.{hint}")
        case "mode":
            if argument:
                await conversation.rules.modes.choose(cast(PermissionMode, argument))  # It checks the name.
            return Answer(f"The mode is {handle.agent.options.permission_mode}.")
        case "permissions":
            return Answer(await conversation.rules.command(argument))
        case "effort":
            if argument and argument not in _EFFORTS:
                raise UsageError(f"There is no effort {argument}.", f"Choose one of: {', '.join(_EFFORTS)}.")
            if argument:
                workspace.set_effort(None if argument == "default" else cast(Effort, argument))
            hint = "" if argument else f" /effort takes {', '.join(_EFFORTS)}."
            level = workspace.models.effort or "the model's default"
            return Answer(f"The effort is {level}.{hint}")
        case "rename":
            if len(title := " ".join(plain(argument).split())) > _MAX_NAME_CHARACTERS or not title:
                raise UsageError(f"A name has 1 to {_MAX_NAME_CHARACTERS} characters.", "Shorten it.")
            conversation.audience.emit(Renamed(title))
            return Answer(f"This conversation is now {title}.")
        case "merge":
            if (done := await merge(conversation, argument, None)).obstacle:
                raise FileError(done.outcome, "Ask the agent to resolve that, and run /merge again.")
            return Answer(f"{plain(done.diff)}\n\n{done.outcome}".lstrip())
        case "cost":
            return Answer(await asyncio.to_thread(cost_report, list(handle.agent.session.spending)), True)
        case "languages":
            return Answer(conversation.languages.report())
        case "mcp":
            return await mcp.command(argument)
        case "workflow" if argument:
            task = await conversation.start_workflow(
                argument, *await asyncio.to_thread(load_workflow, folders, argument)
            )
            return Answer(f"Started the workflow {argument} as task {task.id}. /tasks shows its steps.")
        case "workflow":
            if names := await asyncio.to_thread(workflow_names, folders):
                return Answer(f"The saved workflows are {', '.join(names)}. /workflow NAME starts one.")
            raise UsageError(
                "This project has no saved workflows.", "Save one as .codewave/workflows/NAME.toml."
            )
    raise UsageError(f"/{name} works only in the terminal app.", "A space in front sends it as text.")
