"""The limits on model requests and money that a run was started with."""

import asyncio
from collections import Counter

from codewave.errors import LimitReached, ModelError
from codewave.llm.prices import cost
from codewave.records import Paid, Usage


class Budget:
    """Shared by a conversation and its subagents. Money is counted for all together, turns for each."""

    def __init__(self, max_turns: int | None, max_cost: float | None) -> None:
        self._max_turns, self._max_cost = max_turns, max_cost
        self._turns: Counter[str] = Counter()
        self._dollars = 0.0

    async def allow_request(self, model: str, agent: str) -> None:
        if self._max_cost is not None:
            if await asyncio.to_thread(cost, model, Usage()) is None:
                cause = f"The price of {model} is unknown, so --max-cost cannot be enforced."
                raise ModelError(cause, "Use --max-turns or --max-time instead.")
            if self._dollars >= self._max_cost:
                cause = f"The cost reached ${self._dollars:.4f}; the limit is ${self._max_cost:g}."
                raise LimitReached(cause, "Continue the session with a higher --max-cost.")
        if self._turns[agent] == self._max_turns:
            cause = f"The limit of {self._max_turns} model turns was reached."
            raise LimitReached(cause, "Continue the session with a higher --max-turns.")
        self._turns[agent] += 1

    async def charge(self, paid: Paid) -> None:
        if self._max_cost is not None:
            dollars = await asyncio.to_thread(cost, paid.model, paid.usage)
            self._dollars += dollars or 0
