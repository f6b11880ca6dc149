"""What a session has used."""

import asyncio
import contextlib
from collections.abc import Sequence

from codewave.base.markdown import escaped
from codewave.errors import CodeWaveError
from codewave.llm.pool import ModelPool
from codewave.llm.prices import cost
from codewave.records import Paid, Usage


class Meter:
    """Prices each request once. It counts what was rewound too, since that was paid for."""

    def __init__(self, spending: Sequence[Paid]) -> None:
        self._spending, self._prices = spending, list[float]()

    async def figures(self, model: str | None, models: ModelPool) -> tuple[int, float]:
        start, window = len(self._prices), 0
        if not models.settings.base_url:  # List prices say nothing of a server that the person has named.
            new = await asyncio.to_thread(list, (cost(p.model, p.usage) or 0 for p in self._spending[start:]))
            self._prices[start : start + len(new)] = new
        with contextlib.suppress(CodeWaveError):  # An outside agent's model is its own affair.
            window = await models.get(model).limits.window()
        return window, sum(self._prices)


def cost_report(spending: Sequence[Paid]) -> str:
    """As Markdown. It may load the price table, so call it in a thread."""
    if not spending:
        return "No model request has been made yet."
    rows = [
        "| Model | Requests | Input tokens | Cache hits | Output tokens | Cost |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    models = list(dict.fromkeys(paid.model for paid in spending))
    rows += [_row(model, [paid for paid in spending if paid.model == model]) for model in models]
    return "\n".join(rows + [_row("Total", spending)] * (len(models) > 1))


def _row(name: str, spending: Sequence[Paid]) -> str:
    total = sum((paid.usage for paid in spending), Usage())
    prices = [cost(paid.model, paid.usage) for paid in spending]
    money = "unknown" if None in prices else f"${sum(filter(None, prices)):.4f}"
    hits = f"{total.cache_read_tokens:,} ({total.cache_read_tokens / max(total.input_tokens, 1):.0%})"
    label = escaped(name)
    return (
        f"| {label} | {len(spending)} | {total.input_tokens:,} | {hits} | {total.output_tokens:,} | {money} |"
    )
