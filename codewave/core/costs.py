"""What a session has used, as Markdown. It may load the price table, so call it in a thread."""

from collections.abc import Sequence

from codewave.base.markdown import escaped
from codewave.llm.prices import cost
from codewave.records import Paid, Usage


def cost_report(spending: Sequence[Paid]) -> str:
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
