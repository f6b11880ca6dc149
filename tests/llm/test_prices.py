import pytest

from codewave.llm.choice import PROVIDERS, ModelChoice
from codewave.llm.prices import context_window, cost
from codewave.records import Usage


def test_cached_tokens_have_their_own_prices():
    usage = Usage(
        input_tokens=100_000, output_tokens=1000, cache_read_tokens=80_000, cache_write_tokens=10_000
    )
    dollars_per_million = 10_000 * 1 + 80_000 * 0.1 + 10_000 * 1.25 + 1000 * 5
    assert cost("anthropic:claude-haiku-4-5", usage) == pytest.approx(dollars_per_million / 1e6)


@pytest.mark.parametrize(
    "label", ["openai:gpt-5", "google:gemini-2.5-pro", "deepseek:deepseek-chat", "openrouter:openai/gpt-4o"]
)
def test_each_hosted_provider_has_prices(label):
    assert cost(label, Usage(input_tokens=1000)) > 0


@pytest.mark.parametrize("label", ["openai:scripted", "ollama:gpt-4o", "acp:other", ""])
def test_an_unknown_model_has_no_price(label):
    assert cost(label, Usage(input_tokens=1000)) is None


def test_each_suggested_model_has_a_price_and_a_window():
    for provider, facts in PROVIDERS.items():
        for name in facts.suggested:
            assert cost(f"{provider}:{name}", Usage(input_tokens=1000)) > 0
            assert context_window(ModelChoice(provider, name, "")) > 128_000


def test_the_window_comes_from_the_setting_or_the_table_or_is_assumed():
    assert context_window(ModelChoice("anthropic", "claude-haiku-4-5", "", context_window=9000)) == 9000
    assert context_window(ModelChoice("anthropic", "claude-haiku-4-5", "")) == 200_000
    assert context_window(ModelChoice("ollama", "small", "")) == 128_000
