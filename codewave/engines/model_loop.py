"""Our own engine: ask the model, run its calls, and repeat until it has none."""

import asyncio
import itertools
from collections.abc import Callable, Sequence

from codewave.agent.protocols import Call, Tool
from codewave.agent.turn import Turn
from codewave.engines.budget import Budget
from codewave.engines.transcript import to_messages
from codewave.errors import CodeWaveError, Denied, ToolError
from codewave.llm.model import Model
from codewave.llm.request import Request
from codewave.records import ToolCall, ToolResult


class ModelLoop:
    def __init__(
        self, model: Callable[[], Model], system: str, tools: Sequence[Tool], budget: Budget, *, is_main: bool
    ) -> None:
        """`model` is asked before each request, so that a switch takes hold in the middle of a turn."""
        self._model, self._system, self._budget, self._is_main = model, system, budget, is_main
        self._tools = {tool.name: tool for tool in tools}

    async def run_turn(self, turn: Turn) -> None:
        while not turn.released and not turn.outcome:
            model = self._model()
            await self._budget.allow_request(model.choice.label, is_main=self._is_main)
            turn.join_steering()
            specs = [tool.spec for tool in self._tools.values()]
            reply = await model.reply(Request(self._system, to_messages(turn.history), specs), turn.emit)
            turn.record_reply(reply)
            await self._budget.charge(reply)
            if not reply.calls:
                return
            await self._run_calls(turn, reply.calls)

    async def _run_calls(self, turn: Turn, calls: Sequence[ToolCall]) -> None:
        for side_by_side, neighbours in itertools.groupby(calls, self._is_side_by_side):
            if side_by_side:
                async with asyncio.TaskGroup() as group:
                    for call in neighbours:
                        group.create_task(self._run_call(turn, call))
            else:
                for call in neighbours:
                    await self._run_call(turn, call)

    def _is_side_by_side(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].side_by_side

    async def _run_call(self, turn: Turn, call: ToolCall) -> None:
        if (running := turn.begin(call)) is None:
            return
        try:
            result = await self._result_of(call, running)
        except CodeWaveError as error:
            status = "denied" if isinstance(error, Denied) else "error"
            result = ToolResult.model_validate({"call_id": call.id, "text": str(error), "status": status})
        except Exception as error:  # noqa: BLE001 - a bug in one tool must not end the conversation
            result = ToolResult(call_id=call.id, text=f"{call.name} failed: {error!r}", status="error")
        turn.finish(result)

    async def _result_of(self, call: ToolCall, running: Call) -> ToolResult:
        if call.fault:
            raise ToolError(call.fault)
        if call.name not in self._tools:
            raise ToolError(f"There is no tool {call.name!r}.", f"The tools are {', '.join(self._tools)}.")
        output = await self._tools[call.name].run(call.arguments, running)
        return ToolResult(call_id=call.id, **vars(output))
