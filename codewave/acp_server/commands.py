"""The slash commands that work in an editor. Each gives its answer as Markdown."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import cast, get_args

from codewave.acp_server import tasks
from codewave.acp_server.editor import Editor
from codewave.base.markdown import code, escaped
from codewave.config import Effort, PermissionMode
from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import UsageError
from codewave.protocol.slash import COMMANDS, Invocation, SlashCommand


class Commands:
    def __init__(self, client: Editor, workspace: Workspace, conversation: Conversation) -> None:
        self._client, self._workspace, self._conversation = client, workspace, conversation
        self._effort_set: str = workspace.settings.effort or "default"
        self._handlers: dict[str, Callable[[str], Awaitable[str]]] = {
            "tasks": self._tasks,
            "background": self._background,
            "cancel": self._cancel,
            "workflow": self._workflow,
            "model": self._model,
            "mode": self._mode,
            "effort": self._effort,
            "compact": self._compact,
            "cost": self._cost,
            "mcp": self._mcp,
            "help": self._help,
        }

    def announce(self) -> None:
        available = [
            {"name": command.name, "description": command.summary}
            | ({"input": {"hint": command.argument}} if command.argument else {})
            for command in self._available()
        ]
        self._client.update("available_commands_update", availableCommands=available)

    def expand(self, line: str) -> str | None:
        """The prompt that one of the person's own commands or skills stands for."""
        if not line.startswith("/"):
            return None
        first, *rest = line.split(maxsplit=1)
        name = first[1:].lower()
        command = None if name in COMMANDS else self._conversation.prompt_commands.get(name)
        return command.expand("".join(rest).strip()) if command else None

    async def run(self, invocation: Invocation) -> str:
        name = invocation.command.name
        if name not in self._handlers:
            raise UsageError(f"/{name} works only in the terminal app.", "/help lists those that work here.")
        return await self._handlers[name](invocation.argument.strip())

    def set_mode(self, mode: str) -> None:
        self._conversation.handle.set_mode(cast(PermissionMode, mode))  # It checks the name.

    def _available(self) -> list[SlashCommand]:
        own = {name: COMMANDS[name] for name in self._handlers}
        own["tasks"] = replace(
            own["tasks"],
            summary="List the background tasks; /tasks ID shows one, /tasks stop ID stops it",
            argument="[ID | stop ID]",
        )
        own["help"] = replace(own["help"], summary="List the commands")
        for name, command in self._conversation.prompt_commands.items():
            if name not in COMMANDS:
                own[name] = SlashCommand(name, command.description, command.argument_hint or "[ARGUMENTS]")
        return list(own.values())

    async def _tasks(self, argument: str) -> str:
        match argument.split():
            case []:
                return tasks.table(await tasks.measured(self._conversation))
            case ["stop", task_id]:
                if not (task := tasks.find(self._conversation, task_id)).running:
                    return f"Task {task.id} has already finished ({task.status})."
                await tasks.stop(self._conversation, task_id)
                return f"Stopped task {task.id}."
            case [task_id] if task_id != "stop":
                return await tasks.detail(self._conversation, task_id)
        raise UsageError("/tasks cannot use that.", "Type /tasks, /tasks ID or /tasks stop ID.")

    async def _background(self, _: str) -> str:
        released = self._conversation.handle.background()
        return "Sent to the background." if released else "Nothing is running in the foreground."

    async def _cancel(self, _: str) -> str:
        was_running = self._conversation.agent.status == "running"
        self._conversation.agent.cancel()
        return "Cancelled." if was_running else "No turn is running."

    async def _workflow(self, name: str) -> str:
        if name:
            task = await self._conversation.start_workflow(name)
            return f"Started the workflow {code(name)} as task {task.id}. `/tasks {task.id}` shows its steps."
        if not (names := await self._workspace.workflow_names()):
            raise UsageError(
                "This project has no saved workflows.", "Save one as .codewave/workflows/NAME.toml."
            )
        return f"The saved workflows are {', '.join(map(code, names))}. `/workflow NAME` starts one."

    async def _model(self, spec: str) -> str:
        if spec:
            self._conversation.handle.set_model(spec)
        model = self._conversation.agent.options.model
        hint = "" if spec else " `/model PROVIDER:NAME` changes it."
        return f"The model is {code(model) if model else 'not set'}.{hint}"

    async def _mode(self, mode: str) -> str:
        if mode:
            self.set_mode(mode)
        return f"The mode is {self._conversation.agent.options.permission_mode}."

    async def _effort(self, level: str) -> str:
        levels = (*get_args(Effort), "default")
        if level and level not in levels:
            raise UsageError(f"There is no effort {level}.", f"Choose one of: {', '.join(levels)}.")
        if level:
            self._effort_set = level
            self._workspace.set_effort(None if level == "default" else cast(Effort, level))
        return f"The effort is {self._effort_set}."

    async def _compact(self, instructions: str) -> str:
        await self._conversation.when_stopped()
        await self._conversation.handle.compact(instructions)
        return ""  # Its record, or the end of its turn, is the answer.

    async def _cost(self, _: str) -> str:
        return await self._conversation.cost_report()

    async def _mcp(self, _: str) -> str:
        return self._workspace.mcp.report()

    async def _help(self, _: str) -> str:
        return "\n".join(f"- {code(c.usage)} {escaped(c.summary)}" for c in self._available())
