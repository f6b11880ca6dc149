"""Adds up what a conversation's model requests take: context and money."""

import asyncio
from collections.abc import Iterable

from codewave.llm.prices import cost
from codewave.records import Record, Reply, SubagentUsage


class Meter:
    def __init__(self, records: Iterable[Record]) -> None:
        self.context_tokens = 0
        self.dollars = 0.0
        self._unpriced: list[Reply | SubagentUsage] = []
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if isinstance(record, Reply | SubagentUsage) and record.usage.input_tokens:
            self._unpriced.append(record)
            if isinstance(record, Reply):
                self.context_tokens = record.usage.input_tokens + record.usage.output_tokens

    async def price(self) -> None:
        if batch := self._unpriced:
            self._unpriced = []
            spent = await asyncio.to_thread(sum, (cost(record.model, record.usage) or 0 for record in batch))
            self.dollars += spent
