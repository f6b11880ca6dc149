import pytest

from codewave.records import Reply, ToolResult, Usage, UserMessage
from tests.support.model_server import raw


async def test_cache_points_follow_the_system_prompt_and_the_last_two_user_turns(model, connect):
    turns = [
        UserMessage(text="1"),
        Reply(text="2"),
        UserMessage(text="3"),
        Reply(text="4"),
        UserMessage(text="5"),
    ]
    await connect("messages").ask(*turns)
    body = model.requests[0].body
    blocks = body["system"] + [block for message in body["messages"] for block in message["content"]]
    assert [block["text"] for block in blocks if "cache_control" in block] == ["Be brief.", "3", "5"]


async def test_blocks_go_back_in_their_order_and_cached_tokens_count_as_input(model, connect):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "text", "text": "First."},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}},
    ]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    last = {"output_tokens": 9, "input_tokens": None}
    model.script(
        raw(
            {"type": "message_start", "message": {"usage": usage}},
            {"type": "ping"},
            *({"type": "content_block_start", "index": i, "content_block": b} for i, b in enumerate(blocks)),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": last},
        )
    )
    client = connect("messages")
    reply = await client.ask()
    assert reply.usage == Usage(
        input_tokens=100, output_tokens=9, cache_read_tokens=80, cache_write_tokens=15
    )
    await client.ask(UserMessage(text="Go"), reply, ToolResult(call_id="t1", text="No.", status="denied"))
    _, assistant, user = model.requests[1].body["messages"]
    assert assistant["content"] == blocks
    assert user["content"][0]["is_error"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude-haiku-4-5", "enabled"),
        ("claude-sonnet-4-20250514", "enabled"),
        ("claude-opus-4-6", "adaptive"),
    ],
)
async def test_effort_takes_the_form_that_the_model_knows(model, connect, name, kind):
    await connect("messages", f"anthropic:{name}", effort="high", max_output_tokens=8000).ask()
    body = model.requests[0].body
    assert body["thinking"]["type"] == kind
    assert body["thinking"].get("budget_tokens", 0) < body["max_tokens"] == 8000
    assert body.get("output_config") == ({"effort": "high"} if kind == "adaptive" else None)
