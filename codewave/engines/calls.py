"""Runs the calls of one reply. Whatever goes wrong in one becomes its result."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence

from codewave.agent.protocols import Call, Tool
from codewave.agent.turn import Turn
from codewave.errors import CodeWaveError, Denied, ToolError
from codewave.records import ToolCall, ToolResult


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
