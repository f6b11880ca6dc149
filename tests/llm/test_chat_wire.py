import pytest

from codewave.records import Reply, ToolCall, ToolResult, Usage, UserMessage
from tests.support.model_server import fail, raw

A, B = '{"command": "a"}', '{"command": "b"}'


def piece(arguments, name="Bash", **head):
    return {"tool_calls": [head | {"function": {"name": name, "arguments": arguments}}]}


def stream(*deltas, usage=None):
    chunks = ({"choices": [{"delta": delta}]} for delta in deltas)
    return raw(*chunks, {"choices": [{"finish_reason": "stop"}], "usage": usage})


async def sent_back(model, client, reply):
    await client.ask(
        UserMessage(text="Go"), reply, *(ToolResult(call_id=c.id, text="ok") for c in reply.calls)
    )
    return model.requests[-1].body["messages"][2]


TWO_CALLS = {
    "same index": [piece(A, index=0, id="1"), piece(B, index=0, id="2")],
    "no index": [piece(A[:5], id="1"), piece(A[5:], None), piece(B, id="2")],
    "no ids": [piece(A, index=0), piece(B, index=1)],
    "neither": [piece(A), piece(""), piece(B, None)],
    "same id": [piece(A, index=0, id="1"), piece(B, index=1, id="1")],
    "same id and index": [piece(A, index=0, id="1"), piece(B, index=0, id="1")],
    "mixed by index": [
        piece("", index=0),
        piece(B[:5], index=1),
        piece(A, None, index=0),
        piece(B[5:], None, index=1),
    ],
    "mixed by id": [piece(A[:5], id="1"), piece(B, id="2"), piece(A[5:], None, id="1")],
    "head repeated": [piece(A[:5], id="1"), piece(A[5:], id="1"), piece("", id="1"), piece(B, id="2")],
    "id for each piece": [
        piece(A[:5], index=0, id="1"),
        piece(A[5:], None, index=0, id="9"),
        piece(B, index=1),
    ],
    "sent again whole": [piece(A[:5], id="1"), piece(A[5:], None), piece(A, id="1"), piece(B, id="2")],
    "empty object first": [piece("{}", index=0), piece(A, None, index=0), piece(B, index=1)],
    "name in pieces": [piece("", "Ba", index=0), piece("", "sh", index=0), piece(A, None, index=0), piece(B)],
    "empty object last": [piece(A, index=0), piece("{}", None, index=0), piece(B, index=1)],
    "objects": [piece({"command": "a"}, id=1), piece({"command": "b"}, id=2)],
}


async def test_two_calls_are_told_apart_however_they_are_streamed(model, connect):
    client, ids = connect(), []
    for case, deltas in TWO_CALLS.items():
        model.script(stream(*deltas))
        reply = await client.ask()
        found = [(call.name, call.arguments, call.fault) for call in reply.calls]
        assert found == [("Bash", {"command": "a"}, None), ("Bash", {"command": "b"}, None)], case
        ids += [call.id for call in reply.calls]
    assert all(ids)
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_goes_back_under_the_name_it_came_by(model, connect, field):
    client = connect()
    model.script(stream({field: "Let me "}, {field: "look."}, piece(A, id="1")))
    assert (await sent_back(model, client, await client.ask()))[field] == "Let me look."


async def test_openrouter_gets_its_signed_blocks_back_whole(model, connect):
    client = connect(spec="openrouter:anthropic/claude", effort="high")
    block, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    details = [block | {"text": "a"}, block | {"text": "b"}, block | {"signature": "s"}, sealed]
    model.script(stream(*({"reasoning_details": [detail]} for detail in details), piece(A, id="1")))
    sent = await sent_back(model, client, await client.ask())
    assert sent["reasoning_details"] == [block | {"text": "ab", "signature": "s"}, sealed]
    assert model.requests[0].body["reasoning"] == {"effort": "high"}
    assert "cache_control" in model.requests[0].body


async def test_gemini_gets_a_signature_on_its_own_calls_and_on_others(model, connect):
    client, signature = connect(spec="google:gemini"), {"google": {"thought_signature": "s"}}
    model.script(stream(piece(A, extra_content=signature), piece(B)))
    own = await sent_back(model, client, await client.ask())
    assert [call.get("extra_content") for call in own["tool_calls"]] == [signature, None]
    foreign = await sent_back(model, client, Reply(calls=(ToolCall(id="1", name="Bash"),), model="openai:x"))
    assert "skip_thought_signature_validator" in str(foreign["tool_calls"][0]["extra_content"])


async def test_deepseek_gets_the_reasoning_field_on_replies_of_other_models(model, connect):
    foreign = Reply(reasoning="private", calls=(ToolCall(id="1", name="Bash"),), model="openai:x")
    assert (await sent_back(model, connect(spec="deepseek:chat"), foreign))["reasoning_content"] == ""


async def test_limits_go_out_and_cached_tokens_come_back(model, connect):
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 80}}
    model.script(stream({"content": [{"type": "text", "text": "Hi"}]}, usage=usage))
    reply = await connect(max_output_tokens=50, effort="low").ask()
    assert (reply.text, reply.usage) == ("Hi", Usage(input_tokens=100, output_tokens=7, cache_read_tokens=80))
    assert model.requests[0].body.items() >= {"max_tokens": 50, "reasoning_effort": "low"}.items()


async def test_openai_variables_reach_no_other_provider(model, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    monkeypatch.setenv("OPENAI_ORG_ID", "for-openai-only")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: for-openai-only\nauthorization: for-openai-only")
    await connect(spec="ollama:small", api_key=None).ask()
    assert "for-openai-only" not in str(model.requests[0].headers)
    assert model.requests[0].headers["authorization"] == "Bearer none"


@pytest.mark.parametrize("reason", ["abort", "network_error", "null"])
async def test_a_reply_that_the_server_broke_off_is_retried(model, connect, reason):
    model.script(raw({"choices": [{"delta": {"content": "Half"}, "finish_reason": reason}]}))
    assert (await connect().ask()).text == "Noted."


async def test_other_words_for_the_length_limit_keep_a_call_from_running(model, connect):
    model.script(raw({"choices": [{"delta": piece(A), "finish_reason": "MAX_TOKENS"}]}))
    assert "cut this call off" in (await connect().ask()).calls[0].fault


async def test_a_server_that_refuses_to_count_tokens_is_not_asked_again(model, connect):
    model.script(fail(422, "body.stream_options: Extra inputs are not permitted"))
    client = connect()
    assert [(await client.ask()).text for _ in range(2)] == ["Noted.", "Noted."]
    assert ["stream_options" in request.body for request in model.requests] == [True, False, False]


async def test_a_server_that_refuses_its_own_reasoning_gets_the_request_without(model, connect):
    client = connect()
    model.script(
        stream({"reasoning_content": "Hm."}, piece(A)), fail(400, "'reasoning_content' is unsupported")
    )
    assert "reasoning_content" not in await sent_back(model, client, await client.ask())
