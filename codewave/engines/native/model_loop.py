"""Our own engine: ask the model, run its calls, and repeat until it has none."""

from collections.abc import Callable, Sequence

from codewave.agent.briefing import Briefing
from codewave.agent.protocols import Tool
from codewave.agent.turn import Turn
from codewave.base.values import dataclass
from codewave.engines.native.budget import Budget
from codewave.engines.native.calls import as_meant, run_calls
from codewave.engines.native.compaction import Compactor
from codewave.engines.native.transcript import in_view, to_messages
from codewave.engines.native.window import reply_to_whole
from codewave.errors import ContextTooLong, ModelError
from codewave.events import Warned
from codewave.llm.model import Model, Spent
from codewave.llm.request import Request
from codewave.records import Reply, SubagentUsage


@dataclass(frozen=True)
class ModelLoop:
    """The model and the tools are asked for at each request, since the model and MCP tools may change."""

    model: Callable[[], Model]
    briefing: Briefing
    tools: Callable[[], Sequence[Tool]]
    compactor: Compactor
    budget: Budget
    agent: str

    async def run_turn(self, turn: Turn) -> None:
        while not turn.released and not turn.outcome:
            model = self.model()
            await self.budget.allow_request(model.choice.label, self.agent)
            await self.briefing.update(turn, in_view)  # It also settles which MCP tools are offered.
            tools = self.tools()
            reply = await self._ask(turn, model, tools)
            reply = reply.having(calls=tuple(as_meant(call, tools) for call in reply.calls))
            turn.record_reply(reply)
            await self.budget.charge(reply)
            if not reply.calls:
                return
            await run_calls(turn, reply.calls, tools)

    async def compact(self, turn: Turn, instructions: str) -> None:
        if not await self._compact(turn, self.model(), instructions):
            turn.emit(Warned("There is nothing to compact yet."))

    def _request(self, turn: Turn, tools: Sequence[Tool]) -> Request:
        turn.join_steering()
        specs = [tool.spec for tool in tools]
        return Request(self.briefing.system, to_messages(turn.history), specs, turn.session_id)

    async def _ask(self, turn: Turn, model: Model, tools: Sequence[Tool]) -> Reply:
        request = self._request(turn, tools)
        if await self.compactor.is_nearly_full(model, request, turn.history):
            try:
                await self._compact(turn, model)
            except ModelError as error:
                turn.emit(Warned(f"The conversation could not be compacted, and goes on whole. {error}"))
            await self.briefing.update(turn, in_view)
            request = self._request(turn, tools)
        # If the server finds it too long: first keep all that is unanswered whole, then summarise that too.
        ways_to_compact = iter((False, True))
        while True:
            try:
                return await reply_to_whole(model, request, turn.history, turn.emit, self._spent(turn))
            except ContextTooLong:
                for tightly in ways_to_compact:
                    if await self._compact(turn, model, tightly=tightly):
                        break
                else:
                    raise
                await self.briefing.update(turn, in_view)
                request = self._request(turn, tools)

    async def _compact(
        self, turn: Turn, model: Model, instructions: str = "", *, tightly: bool = False
    ) -> bool:
        spent = self._spent(turn)
        if summary := await self.compactor.compact(turn, model, instructions, tightly=tightly, spent=spent):
            await self.budget.charge(summary)
        return summary is not None

    def _spent(self, turn: Turn) -> Spent:
        async def count(failed_reply: SubagentUsage) -> None:
            turn.record_usage(failed_reply)
            await self.budget.charge(failed_reply)

        return count
