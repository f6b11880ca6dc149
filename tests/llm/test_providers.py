"""What particular providers and gateways do, in the words of their docs, SDKs and public reports."""

import threading
from dataclasses import replace

import pytest

from codewave.errors import ContextTooLong, ModelError, ReplyRefused
from codewave.llm import chat_wire
from codewave.llm.choice import ModelChoice
from codewave.llm.request import Request
from codewave.llm.trial import model_names
from codewave.records import Usage, UserMessage
from tests.support.model_server import fail, raw, say
from tests.support.model_wires import WIRES, Responses
from tests.support.waiting import until

ONLY_RESPONSES = [
    "Function tools with reasoning_effort are not supported for gpt-5.6-luna in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    "The chatCompletion operation does not work with the specified model, gpt-5-codex.",
]
TOO_LARGE = "Request too large for gpt-4o in organization org-a on tokens per min (TPM): Limit 30000."


def ended(reason, text="", **usage):
    return raw({"choices": [{"delta": {"content": text}, "finish_reason": reason}]}, {"usage": usage})


def failed(code, **response):
    return raw({"type": "response.failed", "response": {"error": {"code": code, "message": "No"}} | response})


@pytest.mark.parametrize("words", ONLY_RESPONSES)
async def test_a_model_that_takes_tools_only_on_responses_gets_that_wire(model, connect, words):
    model.policy = lambda request: say("Fine.") if request.path == "/v1/responses" else fail(400, words)
    client = connect()
    assert [(await client.ask()).text for _ in range(2)] == ["Fine.", "Fine."]
    assert [request.path for request in model.requests] == ["/v1/chat/completions", *["/v1/responses"] * 2]


async def test_a_wire_that_the_person_set_is_kept(model, connect):
    model.script(fail(400, ONLY_RESPONSES[0]))
    client = connect()
    client.model.choice = replace(client.model.choice, wire_is_set=True)
    with pytest.raises(ModelError, match='Set wire = "responses"'):
        await client.ask()


async def test_a_query_in_the_base_url_stays_a_query(model, connect, wire):
    url = f"{model.url}?api-version=2025-04-01&x=a%2Fb"
    client = connect(wire, base_url=url)
    await client.ask()
    assert model.requests[0].query == "api-version=2025-04-01&x=a%2Fb"
    assert await model_names(client.model.choice) == ["scripted"]
    assert model.looked_up[-1].startswith("/v1/models?api-version=2025-04-01&x=a%2Fb")


async def test_azure_has_responses_outside_a_deployments_path(model, connect, monkeypatch):
    monkeypatch.setitem(WIRES, "/openai/responses", Responses)
    url = model.url.replace("/v1", "/openai/deployments/mine/chat/completions?api-version=1")
    assert (await connect("responses", base_url=url).ask()).text == "Noted."


@pytest.mark.parametrize(("first", "second"), [("messages", "responses"), ("responses", "messages")])
async def test_signed_reasoning_does_not_cross_to_another_wire(model, connect, first, second):
    model.script(say("One.", reasoning="Hm."))
    url = {"messages": f"{model.url}/messages", "responses": model.url}
    reply = await connect(first, "openai:same", base_url=url[first]).ask()
    await connect(second, "openai:same", base_url=url[second]).ask(UserMessage(text="Go"), reply)
    assert "sealed" in str(reply.provider_data) and "sealed" not in str(model.requests[1].body)


@pytest.mark.parametrize(
    "answer",
    [fail(429, TOO_LARGE), raw({"type": "error", "code": "rate_limit_exceeded", "message": TOO_LARGE})],
)
async def test_a_request_above_a_minutes_allowance_is_too_long_and_not_retried(model, connect, answer):
    model.script(answer, fail(429, "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000."))
    client = connect()
    with pytest.raises(ContextTooLong):
        await client.ask()
    assert (await client.ask()).text == "Noted."


@pytest.mark.parametrize("reason", ["function_call_filter: MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"])
async def test_a_call_that_gemini_garbled_is_asked_for_again_and_paid_for(model, connect, reason):
    model.script(ended(reason, "I will run it.", prompt_tokens=100, completion_tokens=5, total_tokens=905))
    client, spent = connect(), []

    async def note(paid):
        spent.append(paid.usage)

    reply = await client.ask(spent=note)
    assert (client.shown, reply.usage.output_tokens) == ("Noted.", 5)
    assert reason in client.retries[0].reason
    assert spent == [Usage(input_tokens=100, output_tokens=805)]


async def test_a_filter_that_names_its_cause_is_a_refusal(model, connect):
    model.script(ended("content_filter: RECITATION", "Half"))
    with pytest.raises(ReplyRefused, match="RECITATION"):
        await connect().ask()


async def test_an_unknown_finish_is_reported(model, connect):
    text = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Half"}}
    model.script(ended("odd", "Half"), raw(text, {"type": "message_delta", "delta": {"stop_reason": "odd"}}))
    for client in connect(), connect("messages"):
        assert [(await client.ask()).text] == ["Half"]
        assert len(client.warnings) == 1 and "unknown reason (odd)" in client.warnings[0]


async def test_thinking_that_is_only_in_the_total_counts_as_output(model, connect):
    model.script(ended("stop", "Hi", prompt_tokens=10, completion_tokens=2, total_tokens=512))
    assert (await connect().ask()).usage == Usage(input_tokens=10, output_tokens=502)


@pytest.mark.parametrize(
    "code", ["invalid_prompt", "bio_policy", "misalignment_policy_violation", "data_residency_mismatch"]
)
async def test_a_response_that_failed_for_good_is_sent_once(model, connect, code):
    model.script(failed(code))
    with pytest.raises(ModelError, match=r"refused the request \(No\)"):
        await connect("responses").ask()
    assert len(model.requests) == 1


async def test_a_response_that_failed_by_chance_is_retried_and_counted(model, connect):
    model.script(failed("server_error", usage={"input_tokens": 7, "output_tokens": 100}))
    assert (await connect("responses").ask()).usage.output_tokens == 105


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("Your organization must be verified to generate reasoning summaries.", "'summary'"),
        ("Unrecognized request argument supplied: prompt_cache_key", "session-1"),
        ("Encrypted content is not supported with this model.", "encrypted_content"),
    ],
)
async def test_a_refused_option_is_left_out_from_then_on(model, connect, words, option):
    model.script(fail(400, words), say("Fine."), fail(400, words))
    client = connect("responses", effort="high")
    assert (await client.ask()).text == "Fine."
    with pytest.raises(ModelError, match="refused the request"):
        await client.ask()
    assert [option in str(request.body) for request in model.requests] == [True, False, False]
    assert model.requests[1].body["reasoning"]["effort"] == "high"


@pytest.mark.parametrize(
    ("url", "key"), [("https://api.openai.com/v1", "session-1"), ("https://api.deepseek.com/v1", None)]
)
def test_on_chat_only_openai_gets_the_cache_key(url, key):
    body = chat_wire.body(Request("", [], cache_key="session-1"), ModelChoice("openai", "x", url))
    assert body.get("prompt_cache_key") == key


async def test_openrouter_caches_for_an_alias_of_claude(model, connect):
    await connect(spec="openrouter:~anthropic/claude-sonnet-latest").ask()
    assert model.requests[0].body["cache_control"] == {"type": "ephemeral"}


async def test_anthropics_token_is_sent(model, connect, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-gateways-token")
    await connect("messages", api_key=None).ask()
    assert model.requests[0].headers["authorization"] == "Bearer a-gateways-token"


@pytest.mark.parametrize(
    ("name", "limit"),
    [("claude-sonnet-5-6", 128_000), ("claude-haiku-4-5", 64_000), ("claude-opus-4-1", 32_000)],
)
async def test_the_first_request_allows_the_models_longest_reply(model, connect, name, limit):
    await connect("messages", f"anthropic:{name}").ask()
    assert model.requests[0].body["max_tokens"] == limit


async def test_anthropic_is_asked_for_the_limits_while_the_first_reply_streams(model, connect):
    is_streaming, has_learned = threading.Event(), threading.Event()
    facts = {"max_tokens": 300_000, "max_input_tokens": 2_000_000}
    model.pages["/v1/models/claude-next"] = lambda: is_streaming.wait() and facts
    model.script(say(["One", "."]).held(has_learned, after=1))
    client = connect("messages", "anthropic:claude-next")
    asking = client.start()
    await until(lambda: client.shown)
    is_streaming.set()
    await until(lambda: client.model.limits.longest_reply() == 300_000)
    has_learned.set()
    await asking
    await client.ask()
    assert (model.requests[1].body["max_tokens"], await client.model.limits.window()) == tuple(facts.values())
    assert len(model.looked_up) == 1


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens: 128000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("max_tokens is out of range", 32_000),
    ],
)
async def test_a_refused_output_limit_is_lowered_unless_the_person_set_it(model, connect, words, limit):
    model.script(fail(400, words), say("Fine."), fail(400, words))
    await connect("messages", "anthropic:claude-next").ask()
    assert model.requests[1].body["max_tokens"] == limit
    with pytest.raises(ModelError, match="Set a lower max_output_tokens"):
        await connect("messages", "anthropic:claude-next", max_output_tokens=128_000).ask()


async def test_the_suggested_models_that_a_server_has_are_listed_first(model, connect):
    model.names = ["gpt-4", "gpt-6-luna", "gpt-6.2-sol"]
    assert await model_names(connect().model.choice) == ["gpt-6.2-sol", "gpt-6-luna", "gpt-4"]
