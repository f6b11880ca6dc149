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
        ("openai:x", "http://h/v1/responses", "responses", "http://h/v1"),
        ("openai:x", "http://h/v1/messages/", "messages", "http://h"),
        ("anthropic:x", "http://h/v1/chat/completions", "chat", "http://h/v1"),
        (
            "openai:x",
            "http://h/openai/responses?api-version=1/",
            "responses",
            "http://h/openai?api-version=1/",
        ),
        ("openai:x", "http://h/?a=b#c", "chat", "http://h/v1?a=b"),
        ("ollama:qwen3:8b", None, "chat", "http://localhost:11434/v1"),
    ],
)
def test_the_wire_and_the_address(spec, given, wire, url):
    choice = chosen(spec, base_url=given, api_key="k")
    assert (choice.wire, choice.base_url, choice.label) == (wire, url, spec.lower().replace(" ", ""))


@pytest.mark.parametrize(
    ("spec", "given", "wire", "url"),
    [
        ("openai:x", "http://h/v1/chat/completions", "responses", "http://h/v1"),
        ("openai:x", None, "chat", "https://api.openai.com/v1"),
        ("openrouter:x", None, "messages", "https://openrouter.ai/api"),
        ("anthropic:x", None, "chat", "https://api.anthropic.com/v1"),
    ],
)
def test_the_wire_setting_outranks_the_address_and_stays_with_its_provider(spec, given, wire, url):
    settings = Settings(model=spec, base_url=given, wire=wire, api_key="k")
    choice = choose_model(spec, settings)
    assert (choice.wire, choice.base_url) == (wire, url)
    assert choose_model("ollama:y", settings).wire == "chat"


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        *((name, True) for name in ("localhost", "[::1]", "192.168.1.4", "100.86.0.1", "gpu", "mac.local")),
        *((name, False) for name in ("api.openai.com", "me.openai.azure.com", "1.2.3.4")),
    ],
)
def test_only_a_nearby_server_counts_as_local(host, is_local):
    assert chosen("openai:x", base_url=f"https://{host}/v1").is_local is is_local


def test_anthropics_token_is_a_key_and_is_kept_secret(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-gateways-token")
    choice = chosen("anthropic:x")
    assert (choice.api_key, secret_variables(choice)) == ("a-gateways-token", ("ANTHROPIC_AUTH_TOKEN",))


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
