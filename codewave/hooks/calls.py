"""PreToolUse and PostToolUse: the hooks around one agent's calls."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from codewave.agent.protocols import Call, Tool, ToolOutput, Wrapped
from codewave.base.values import dataclass
from codewave.config import HookEvent
from codewave.errors import Denied
from codewave.events import CallDenied, Listener
from codewave.files.disk import locate, real, shown
from codewave.hooks.answers import Answers
from codewave.hooks.runner import HookRunner
from codewave.hooks.tidying import Tidying
from codewave.permissions.actions import (
    Action,
    EditPath,
    FetchUrl,
    HookRuling,
    ReadPath,
    RunCommand,
    UseOutsideTool,
    calling,
    hook_ruling,
)
from codewave.protocol.requests import listing
from codewave.records import ToolCall


@dataclass(frozen=True)
class CallHooks:
    """`halt` ends the agent's turn for a reason. `covers` says whether a rule reaches an action."""

    runner: HookRunner
    root: Path
    tidying: Tidying
    covers: Callable[[str, Action], bool]
    halt: Callable[[str], None]
    listener: Listener

    def around(self, tool: Tool) -> Tool:
        return Wrapped(tool, self.run)

    async def run(self, tool: Tool, arguments: dict[str, Any], call: Call) -> ToolOutput:
        before = await self._before(tool.name, arguments, call)
        notes = list(before.context)
        if before.new_input is not None:
            arguments = before.new_input
            notes.append(
                f"It ran with this input instead: {json.dumps(arguments, ensure_ascii=False)[:2000]}"
            )
        token = hook_ruling.set(HookRuling(tool.name, " ".join(before.asks), before.allows))
        try:
            output = await tool.run(arguments, call)
        finally:
            hook_ruling.reset(token)
        if output.status != "error" and self.runner.matching("PostToolUse", tool.name):
            call.if_interrupted(lambda: f"Only its hooks were cut short. Its result:\n{output.text}")
            notes += await self._after(tool.name, arguments, output, call)
        return replace(output, text="\n".join([output.text, *(f"[From a hook] {note}" for note in notes)]))

    async def _before(self, name: str, arguments: dict[str, Any], call: Call) -> Answers:
        answers = await self._ask(name, arguments, call)
        # Or a hook that guards Bash would be no guard at all.
        for command in _commands_in(name, answers.new_input or arguments):
            of_command = await self._ask("Bash", {"command": command}, call)
            answers.blocks += of_command.blocks
            answers.halts += of_command.halts
            answers.asks += [f"{command[:500]}: {why}" for why in of_command.asks]
        if reasons := "\n".join([*answers.halts, *answers.blocks]):
            denial = Denied(f"A hook refused this call: {reasons}")
            self.listener(
                CallDenied(name, ToolCall(id="", name=name, arguments=arguments).subject, str(denial))
            )
            self._halt_if_told(answers)
            raise denial
        return answers

    async def _ask(self, name: str, arguments: dict[str, Any], call: Call) -> Answers:
        if not self.runner.matching("PreToolUse", name):
            return Answers()
        with _showing(call, "PreToolUse"):
            return await self._run_hooks("PreToolUse", self._facts(name, arguments))

    async def _after(self, name: str, arguments: dict[str, Any], output: ToolOutput, call: Call) -> list[str]:
        facts = self._facts(name, arguments)
        path = facts["tool_input"].get("file_path") if name in ("Edit", "Write") else None
        if name == "Bash":
            facts["tool_response"] = {"stdout": output.text, "stderr": "", "interrupted": False}
        else:
            facts["tool_response"] = {"success": True, "content": output.text, "filePath": path}
        written = await asyncio.to_thread(real, Path(path)) if path else None
        with _showing(call, "PostToolUse"):
            async with self.tidying.allowed(written) as changed:
                answers = await self._run_hooks("PostToolUse", facts)
        self._halt_if_told(answers)
        names = listing([shown(self.root, each) for each in changed])
        tidied = [f"It changed {names}. Read again what you are about to edit there."] * bool(changed)
        return [*answers.blocks, *answers.context, *tidied]

    async def _run_hooks(self, event: HookEvent, facts: dict[str, Any]) -> Answers:
        action = _action(facts["tool_name"], facts["tool_input"], self.root)
        return await self.runner.run(
            event, action.tool, facts, self.root, is_covered_by=lambda rule: self.covers(rule, action)
        )

    def _facts(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Scripts count on whole paths, and one with `..` in it would slip past their patterns."""
        paths = {
            key: _whole(locate(self.root, arguments[key]))
            for key in ("file_path", "path")
            if isinstance(arguments.get(key), str) and arguments[key] and not name.startswith("mcp__")
        }
        return {"tool_name": name, "tool_input": arguments | paths, "tool_use_id": calling.get()}

    def _halt_if_told(self, answers: Answers) -> None:
        if answers.halts:
            self.halt(f"A hook stopped the turn: {' '.join(answers.halts)}")


@contextlib.contextmanager
def _showing(call: Call, event: str) -> Iterator[None]:
    call.progress(f"Running {event} hooks")
    yield
    call.progress("")


def _action(name: str, arguments: dict[str, Any], root: Path) -> Action:
    match name, arguments:
        case "Bash", {"command": str(command)}:
            return RunCommand(name, command, root)
        case "Edit" | "Write", {"file_path": str(path)}:
            return EditPath(name, Path(path), "")
        case "Read" | "Glob" | "Grep", {"file_path": str(path)} | {"path": str(path)}:
            return ReadPath(name, Path(path))
        case "WebFetch", {"url": str(url)}:
            return FetchUrl(name, url)
    return UseOutsideTool(name, "")


def _whole(path: Path) -> str:
    return str(real(path) if ".." in path.parts else path)


def _commands_in(name: str, arguments: dict[str, Any]) -> list[str]:
    if name == "TaskInput":
        return [str(arguments.get("text", ""))]
    steps = arguments.get("steps") if name == "Workflow" else None
    if isinstance(steps, str):
        with contextlib.suppress(ValueError, RecursionError):
            steps = json.loads(steps)
    steps = steps if isinstance(steps, list) else []
    return [str(step["run"]) for step in steps if isinstance(step, dict) and step.get("run")]
