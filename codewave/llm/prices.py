"""Prices and context windows, from the table that ships with genai-prices.

The first call loads the table, which takes a moment: make it in a thread.
"""

from codewave.llm.choice import ModelChoice
from codewave.records import Usage

ASSUMED_CONTEXT_WINDOW = 128_000


def cost(model_label: str, usage: Usage) -> float | None:
    """US dollars for one request, or None if unknown. Some prices rise with a request's size."""
    import genai_prices

    provider, _, name = model_label.partition(":")
    tokens = genai_prices.Usage(**{kind: getattr(usage, kind) for kind in Usage.model_fields})
    try:
        return float(genai_prices.calc_price(tokens, name, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None


def context_window(choice: ModelChoice, reported: int | None = None) -> int:
    """The setting, else the figure that the server has `reported`, else the table's, else an assumed one."""
    if known := choice.context_window or reported:
        return known
    import genai_prices

    try:
        model = genai_prices.calc_price(genai_prices.Usage(), choice.name, provider_id=choice.provider).model
    except LookupError:
        return ASSUMED_CONTEXT_WINDOW
    return model.context_window or ASSUMED_CONTEXT_WINDOW
