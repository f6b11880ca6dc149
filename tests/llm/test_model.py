"""What holds on every wire."""

import asyncio
import gc
import subprocess
import sys
import threading

import httpx2
import pytest

from codewave.events import ReasoningDelta, TextDelta
from codewave.llm.framing import events_of
from codewave.llm.trial import model_names
from codewave.records import Reply, ToolCall, ToolResult, Usage, UserMessage
from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import until, wait_until


async def test_a_reply_streams_and_then_comes_whole(model, client):
    model.script(
        calls(("Bash", {"command": "ls"}), ("Bash", ""), text="On it.", reasoning="Hm.", usage=(70, 9))
    )
    reply = await client.ask()
    assert client.events == [ReasoningDelta("Hm."), TextDelta("On it.")]
    assert (reply.text, reply.reasoning, reply.model) == ("On it.", "Hm.", client.label)
    assert [(c.name, c.arguments, c.fault) for c in reply.calls] == [
        ("Bash", {"command": "ls"}, None),
        ("Bash", {}, None),
    ]
    assert reply.usage == Usage(input_tokens=70, output_tokens=9)
    (request,) = model.requests
    assert (request.system, request.fresh, request.tools) == ("Be brief.", "Hello", ["Bash"])
    assert client.key in request.headers["authorization"]
    assert await model_names(client.model.choice) == ["scripted"]


async def test_text_arrives_intact(model, client):
    model.script(say(["a\u2028b\x85\r\n", "\ud83d", "\ude00 ", "\udc00", "end\ud83d"]))
    reply = await client.ask()
    assert reply.text == "a\u2028b\x85\r\n😀 \ufffdend\ufffd"
    assert client.shown == reply.text[:-1]


async def test_arguments_that_are_no_object_are_a_fault_and_leave_a_valid_history(model, client):
    bad = [
        '{"command": "ls',
        "[1]",
        '{"n": NaN}',
        '{"n": 1e999}',
        '{"a":' * 300 + "1" + "}" * 300,
        "[" * 5000,
    ]
    model.script(calls(*(("Bash", text) for text in bad)))
    reply = await client.ask()
    assert [(c.arguments, "not a valid JSON object" in c.fault) for c in reply.calls] == [({}, True)] * len(
        bad
    )
    results = [ToolResult(call_id=c.id, text=c.fault, status="error") for c in reply.calls]
    assert (await client.ask(UserMessage(text="Go"), reply, *results)).text == "Noted."


async def test_arguments_with_a_plain_meaning_are_taken(model, client):
    model.script(
        calls(*(("Bash", text) for text in ['{"a": "x\ny"}', '"{\\"a\\": 1}"', "null", '{"a": "\\ud800"}']))
    )
    reply = await client.ask()
    assert [c.arguments for c in reply.calls] == [{"a": "x\ny"}, {"a": 1}, {}, {"a": "\ufffd"}]
    assert not any(c.fault for c in reply.calls)
    assert Reply.model_validate_json(reply.model_dump_json()) == reply


async def test_only_the_call_that_the_length_limit_cut_is_a_fault(model, client):
    model.script(calls(("Bash", {"command": "ls"}), ("Bash", ""), truncated=True))
    reply = await client.ask()
    assert reply.truncated
    assert reply.calls[0].fault is None
    assert "output limit" in reply.calls[1].fault


async def test_reasoning_goes_back_to_its_own_model_and_to_no_other(model, connect, client, wire):
    model.script(calls(("Bash", {}), text="So.", reasoning="private thought"))
    reply = Reply.model_validate_json((await client.ask()).model_dump_json())
    history = UserMessage(text="Go"), reply, ToolResult(call_id=reply.calls[0].id, text="done")
    await client.ask(*history)
    assert "private thought" in str(model.requests[-1].body)
    assert ("sealed" in str(model.requests[-1].body)) == (wire != "chat")
    for other in ("chat", "openai:other"), ("responses", "openai:other"), ("messages", "anthropic:other"):
        await connect(*other).ask(*history)
        assert "private thought" not in str(model.requests[-1].body)
        assert "sealed" not in str(model.requests[-1].body)
        assert (model.requests[-1].said("assistant"), model.requests[-1].results) == ("So.", ["done"])


async def test_a_reply_that_was_marked_afterwards_is_sent_as_marked(model, client):
    model.script(say("Half", reasoning="Hm."))
    reply = (await client.ask()).model_copy(update={"text": "Half [interrupted]"})
    await client.ask(UserMessage(text="Go"), reply, UserMessage(text="Again"))
    assert model.requests[-1].said("assistant") == "Half [interrupted]"


@pytest.mark.parametrize("chunks_first", [0, 1])
async def test_a_cancel_closes_the_socket(model, client, chunks_first):
    model.script(say(["a", "b"]).held(threading.Event(), after=chunks_first))
    asking = client.start()
    await until(lambda: model.requests and len(client.events) == chunks_first)
    asking.cancel()
    await asyncio.wait([asking])
    # With the loop blocked, no later clean-up can be what closes it.
    wait_until(model.requests[0].hung_up.is_set)
    assert asking.cancelled()
    assert (await client.ask()).text == "Noted."


async def test_a_cancel_before_the_response_begins_closes_the_socket(model, client):
    model.script(fail(500, "late").held(threading.Event()))
    asking = client.start()
    await until(lambda: model.requests)
    asking.cancel()
    await asyncio.wait([asking])
    wait_until(model.requests[0].hung_up.is_set)


async def test_replies_run_side_by_side(model, connect):
    client, gate = connect(), threading.Event()
    model.policy = lambda request: call("Bash", command=request.fresh).held(gate)
    asking = asyncio.gather(*(client.ask(UserMessage(text=str(n))) for n in range(20)))
    await until(lambda: model.most_at_once == 20)
    gate.set()
    assert [reply.calls[0].arguments["command"] for reply in await asking] == [str(n) for n in range(20)]


async def test_a_flood_of_chunks_leaves_room_for_other_work_and_for_a_cancel(model, connect):
    client = connect()
    model.script(say(["x"] * 20_000))
    asking = client.start()
    await client.has_heard.wait()
    wait_until(lambda: model.requests[0].pieces_sent > len(client.shown) + 600)  # They pile up, unread.
    longest_run = 0
    while (seen := len(client.shown)) < 3000:
        await client.has_heard.wait()  # A loop that spun would starve the server's thread.
        client.has_heard.clear()
        longest_run = max(longest_run, len(client.shown) - seen)
    asking.cancel()
    await asyncio.wait([asking])
    assert longest_run < 400
    assert len(client.events) < len(client.shown) == seen


async def test_reading_makes_way_as_often_when_a_flood_follows_a_trickle():
    event = b"data: %s\n\n" % (b"x" * 92)

    async def arrived():
        for count in (1, 150, 1000):
            yield event * count

    async def read():
        response = httpx2.Response(200, content=arrived(), request=httpx2.Request("POST", "http://localhost"))
        async with events_of(response, 1000, lambda: None) as events:
            async for each in events:
                taken.append(each)

    taken, longest_run, reading = [], 0, asyncio.create_task(read())
    while not reading.done():
        seen = len(taken)
        await asyncio.sleep(0)
        longest_run = max(longest_run, len(taken) - seen)
    assert len(taken) == 1151 and longest_run < 400


async def test_prepare_may_be_repeated_and_cancelled(connect):
    client, interval = connect(), sys.getswitchinterval()
    first, second = (asyncio.create_task(client.model.prepare()) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    await second
    assert (await client.ask()).text == "Noted."
    assert gc.isenabled()
    assert sys.getswitchinterval() == pytest.approx(interval, rel=0.01)


def test_the_http_client_is_imported_only_by_prepare():
    program = """
import asyncio, sys
from codewave.config import Settings
from codewave.llm import choice, model, prices
heavy = lambda: print(sorted({"openai", "anthropic", "httpx2", "genai_prices"} & sys.modules.keys()))
chosen = model.Model(choice.choose_model("ollama:small", Settings()))
heavy()
asyncio.run(chosen.prepare())
heavy()
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.splitlines() == ["[]", "['httpx2']"]


async def test_an_id_is_never_used_twice_in_a_history(model, connect):
    client = connect()
    model.script(call("Bash"))
    number = int((await client.ask()).calls[0].id.removeprefix("call_"))
    earlier = ToolCall(id=f"call_{number + 1}", name="Bash")
    model.script(call("Bash"))
    reply = await client.ask(
        UserMessage(text="Go"), Reply(calls=(earlier,)), ToolResult(call_id=earlier.id, text="ok")
    )
    assert reply.calls[0].id.isalnum()
