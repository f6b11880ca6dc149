"""Runs the calls of one reply. Whatever goes wrong in one becomes its result."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence

from codewave.agent.protocols import Call, Tool
from codewave.agent.turn import Turn
from codewave.errors import CodeWaveError, Denied, ToolError
from codewave.permissions.actions import calling, pausing
from codewave.records import ToolCall, ToolResult


def as_meant(call: ToolCall, offered: Sequence[Tool]) -> ToolCall:
    """Mends names in another spelling, such as `functions.read` and `filePath`, before anyone sees them."""
    name = _meant(call.name, [tool.name for tool in offered], call.name.rpartition(".")[2])
    tool = next((tool for tool in offered if tool.name == name), None)
    # Another program's tool may take keys that its schema does not list.
    if tool is None or name.startswith("mcp__"):
        return call.having(name=name)
    known = tool.spec.schema.get("properties", {})
    missing = [key for key in known if key not in call.arguments]
    arguments = {
        key if key in known else _meant(key, missing, "file_path" if key == "path" else key): value
        for key, value in call.arguments.items()
    }
    return call.having(name=name, arguments=arguments)


def _meant(given: str, names: Sequence[str], like: str) -> str:
    """The one name that is `like` but for case and underscores, else what was given."""
    alike = [name for name in names if name.replace("_", "").lower() == like.replace("_", "").lower()]
    return alike[0] if len(alike) == 1 and given not in names else given


async def run_calls(turn: Turn, calls: Sequence[ToolCall], offered: Sequence[Tool]) -> None:
    tools = {tool.name: tool for tool in offered}
    groups = itertools.groupby(calls, lambda call: call.name in tools and tools[call.name].side_by_side)
    for side_by_side, neighbours in groups:
        if side_by_side:
            async with asyncio.TaskGroup() as group:
                for call in neighbours:
                    group.create_task(_run(turn, call, tools))
        else:
            for call in neighbours:
                await _run(turn, call, tools)


async def _run(turn: Turn, call: ToolCall, tools: Mapping[str, Tool]) -> None:
    if (running := turn.begin(call)) is None:
        return
    calling.set(call.id)
    pausing.set(running.paused)
    try:
        result = await _result_of(call, running, tools)
    except Denied as error:
        result = ToolResult(call_id=call.id, text=str(error), status="denied")
    except CodeWaveError as error:
        result = ToolResult(call_id=call.id, text=str(error), status="error")
    except Exception as error:  # noqa: BLE001 - a bug in one tool must not end the conversation
        result = ToolResult(call_id=call.id, text=f"{call.name} failed: {error!r}", status="error")
    turn.finish(result)


async def _result_of(call: ToolCall, running: Call, tools: Mapping[str, Tool]) -> ToolResult:
    if call.fault:
        raise ToolError(call.fault)
    if call.name not in tools:
        raise ToolError(f"There is no tool {call.name!r}.", f"The tools are {', '.join(tools)}.")
    output = await tools[call.name].run(call.arguments, running)
    return ToolResult(call_id=call.id, **vars(output))
