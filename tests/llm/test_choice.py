import pytest

from codewave.config import Settings
from codewave.errors import UsageError
from codewave.llm.choice import choose_model, secret_variables


def chosen(spec, **settings):
    return choose_model(spec, Settings(model=spec, **settings))


@pytest.mark.parametrize(
    ("spec", "given", "wire", "url"),
    [
        ("openai:x", None, "responses", "https://api.openai.com/v1"),
        ("openai:x", "http://h:1", "chat", "http://h:1/v1"),
        ("openai:x", " http://h/api/v4/chat/completions/ ", "chat", "http://h/api/v4"),
        ("anthropic:x", "http://h/v1/", "messages", "http://h"),
        ("Anthropic: x", "http://h/proxy", "messages", "http://h/proxy"),
        ("ollama:qwen3:8b", None, "chat", "http://localhost:11434/v1"),
    ],
)
def test_the_wire_and_the_address(spec, given, wire, url):
    choice = chosen(spec, base_url=given, api_key="k")
    assert (choice.wire, choice.base_url, choice.label) == (wire, url, spec.lower().replace(" ", ""))


def test_a_providers_own_variable_moves_its_address_and_keeps_its_wire(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://gateway/v1")
    choice = chosen("openai:x")
    assert (choice.wire, choice.base_url) == ("responses", "http://gateway/v1")


def test_model_settings_stay_with_their_provider(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs\r\n")
    settings = Settings(model="openai:a", base_url="http://h/v1", api_key="ours", context_window=8000)
    sibling, other = choose_model("openai:b", settings), choose_model("anthropic:c", settings)
    assert (sibling.host, sibling.api_key, sibling.context_window) == ("h", "ours", 8000)
    assert (other.host, other.api_key, other.context_window) == ("api.anthropic.com", "theirs", None)
    assert choose_model("ollama:d", settings).api_key is None
    assert choose_model("ollama:d", Settings(api_key="whose")).api_key is None


@pytest.mark.parametrize(
    ("spec", "settings", "words"),
    [
        ("gpt-5", {}, "Write provider:name"),
        ("openai:", {}, "Write provider:name"),
        ("antropic:x", {}, "Did you mean anthropic"),
        ("groq:x", {}, "use openai with a base_url"),
        ("google:x", {}, "Set GEMINI_API_KEY"),
        ("openai:x", {"api_key": "sk-…"}, "Copy it again"),
        ("openai:x", {"base_url": "localhost:8080"}, "Write it like http"),
        ("openai:x", {"base_url": "http://h:port"}, "Write it like http"),
    ],
)
def test_a_mistake_names_its_remedy(spec, settings, words):
    with pytest.raises(UsageError, match=words):
        chosen(spec, **settings)


@pytest.mark.parametrize(
    ("key", "names"),
    [("a-long-real-key", {"OPENAI_API_KEY", "COPY"}), ("none", {"OPENAI_API_KEY"})],
    ids=["real", "placeholder"],
)
def test_the_variables_that_hold_the_key(monkeypatch, key, names):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("COPY", f"Bearer {key}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another-real-key")
    assert set(secret_variables(chosen("openai:x"))) == names


def test_a_base_url_serves_the_model_chosen_after_an_outside_agent():
    settings = Settings(model="acp:other", base_url="http://127.0.0.1:1/v1")
    assert choose_model("openai:local", settings).base_url == settings.base_url
