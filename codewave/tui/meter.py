"""Adds up what a conversation's model requests take: context and money."""

import asyncio
from collections.abc import Sequence

from codewave.agent.session import Session
from codewave.config import Settings
from codewave.errors import CodeWaveError
from codewave.llm.choice import choose_model
from codewave.llm.prices import context_window, cost
from codewave.records import Compacted, Record, Reply


def context_tokens(records: Sequence[Record]) -> int:
    """As of the last reply. After a summary, the size is unknown until the next."""
    for record in reversed(records):
        if isinstance(record, Compacted):
            break
        if isinstance(record, Reply) and record.usage.input_tokens:
            return record.usage.input_tokens + record.usage.output_tokens
    return 0


def window_of(model: str, settings: Settings) -> int:
    """Blocks. 0 for an outside agent, whose model is its own affair."""
    try:
        return context_window(choose_model(model, settings))
    except CodeWaveError:
        return 0


class Meter:
    """It counts what was rewound too, since that was paid for."""

    def __init__(self, session: Session) -> None:
        self.dollars = 0.0
        self._session, self._priced = session, 0

    async def price(self) -> None:
        if batch := self._session.spending[self._priced :]:
            self._priced += len(batch)
            spent = await asyncio.to_thread(sum, (cost(paid.model, paid.usage) or 0 for paid in batch))
            self.dollars += spent
