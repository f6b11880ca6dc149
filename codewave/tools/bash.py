"""The Bash tool."""

import asyncio

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.concurrency import despite_cancel
from codewave.base.patterns import lazy_pattern
from codewave.base.text import plain
from codewave.errors import ToolError
from codewave.permissions.actions import Permit, RunCommand
from codewave.records import format_duration
from codewave.tasks.command import CommandTask
from codewave.tasks.machines.task import RemoteTask
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.store import MAIN
from codewave.tasks.task import OUTPUT_CHARACTERS, OUTPUT_SO_FAR_CHARACTERS, Task, reach_of_ports, whereabouts
from codewave.tools.typed import Parameters, TypedTool

_ONLY_WAITS = lazy_pattern(r"\s*sleep(?![^\s;&|])")
_WILL_BE_NOTIFIED = "You will be notified when it ends; do not poll."
_FOR_A_SERVICE = "You will be notified if it dies. To wait until it is ready, use TaskOutput with until."


class BashParameters(Parameters):
    command: str
    description: str = Field("", description="A few words for the user")
    timeout: float = Field(0, ge=0, le=1e12, description="Milliseconds until it moves to the background")
    run_in_background: bool = False
    service: bool = Field(False, description="It is not meant to end, like a dev server")
    keep: bool = Field(False, description="Let it outlive CodeWave; only if the user wants that")
    notify_on: str = Field("", description="Regex; notifies you of the first matching line")
    interactive: bool = Field(False, description="Give it a terminal, for TaskInput")
    network: bool = Field(False, description="In the sandbox: it needs the network, or the user its ports")
    unsandboxed: bool = Field(False, description="Only after the sandbox blocked it; asks the user")
    machine: str = Field("", description="Run it on one of the listed machines")


class BashTool(TypedTool[BashParameters]):
    name = "Bash"
    description = (
        "Run a bash command, with stdin closed. The folder and exported variables carry over. "
        "A slow command moves to the background at its timeout. "
        "service, keep, notify_on and interactive imply run_in_background."
    )
    parameters = BashParameters

    def __init__(self, tasks: TaskScope, permit: Permit, default_timeout: float) -> None:
        self._tasks, self._permit, self._default_timeout = tasks, permit, default_timeout
        self.unlisted = () if tasks.machines.settings else ("machine",)

    async def perform(self, arguments: BashParameters, call: Call) -> ToolOutput:
        if arguments.keep and self._tasks.owner != MAIN:
            raise ToolError(
                "A subagent's commands end with it.", "Leave out keep, or ask the caller to run it."
            )
        implied = arguments.service or arguments.keep or arguments.interactive or arguments.notify_on
        command = ShellCommand(
            arguments.command,
            arguments.description,
            background=bool(arguments.run_in_background or implied),
            service=arguments.service,
            keep=arguments.keep,
            interactive=arguments.interactive,
            notify_on=arguments.notify_on or None,
            unsandboxed=arguments.unsandboxed,
            machine=arguments.machine,
            is_fleeting=True,
        )
        self._tasks.check_machine(command)
        folder = self._tasks.shell.root if command.machine else self._tasks.shell.folder_for_model()
        call.if_interrupted(lambda: "The command had not begun.")
        confinement = await self._permit.clear(
            RunCommand(
                self.name,
                command.text,
                folder,
                command.effects,
                arguments.network,
                command.unsandboxed,
                command.machine,
            )
        )
        if not (
            confinement or command.unsandboxed or command.machine
        ):  # The second's question showed the folder.
            self._tasks.shell.check_unconfined_start(folder)
        task = self._tasks.start_cleared(command, folder, confinement)
        call.if_interrupted(lambda: still_running(task) if task.background else "")
        if not command.background:
            return await self._attend(task, arguments.timeout / 1000 or self._default_timeout, call)
        await task.started()
        if not task.record.keeper_pid or (
            command.machine and task.state.reason and task.state.exit_code is None
        ):
            return ToolOutput(task.state.reason or "", "error", heard=task.heard())
        return left_running(task, "Started in the background.")

    async def _attend(self, task: CommandTask, timeout: float, call: Call) -> ToolOutput:
        task.on_progress = lambda tail: call.progress(plain(tail[-2000:]))
        how = "The user sent it to the background."
        try:
            with call.releasable(task.release):
                await task.attend(timeout)
            only_waits = _ONLY_WAITS.match(task.state.command or "") and not task.state.machine
            if task.running and only_waits and not task.background:
                task.stop("model")
                await task.attend()
            elif task.release():
                how = f"It reached its timeout of {format_duration(timeout)}, and goes on in the background."
            if task.background:
                await task.started()
                return left_running(task, how, (await task.excerpt(OUTPUT_SO_FAR_CHARACTERS))[0])
        except asyncio.CancelledError:
            if not task.background:
                await despite_cancel(self._finish(task, call))
            raise
        return await despite_cancel(self._finish(task, call))

    async def _finish(self, task: CommandTask, call: Call) -> ToolOutput:
        state = task.state
        lines = [(await self._tasks.collect(task, OUTPUT_CHARACTERS)).rstrip("\n")]
        if state.stopped_by == "model":
            lines.append(
                "It reached its timeout and was stopped. Do not sleep to wait: you will be notified."
            )
        elif state.status == "killed":
            lines.insert(0, "The command was stopped. Its output so far:")
        elif state.exit_code:
            lines.append(f"Exit code {state.exit_code}")
        lines += [state.reason or "", task.sandbox_note()]
        if leftover := self._tasks.visible().get(task.record.leftover_id or ""):
            lines.append("It left processes running, now a background task that sends no notice.")
            lines += [reach_of_ports(leftover), whereabouts(leftover)]
        text = "\n".join(filter(None, lines)) or "(no output)"
        call.if_interrupted(lambda: text if state.stopped_by else f"The command had already ended:\n{text}")
        return ToolOutput(text, "ok" if state.status == "completed" else "error")


def left_running(task: Task, how: str, output: str = "") -> ToolOutput:
    so_far = f"\nOutput so far:\n{output}" if output.strip() else ""
    advice = _FOR_A_SERVICE if task.state.service else _WILL_BE_NOTIFIED
    if task.state.service and (reach := reach_of_ports(task)):
        advice += f" {reach}"
    return ToolOutput(f"{how} {advice}\n{whereabouts(task)}{so_far}", "background")


def still_running(task: Task) -> str:
    if isinstance(task, RemoteTask) and task.is_stopping:
        return f"It was told to stop, and you will be notified once it has.\n{whereabouts(task)}"
    return f"It had already begun, and goes on in the background.\n{whereabouts(task)}"
