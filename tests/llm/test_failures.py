import asyncio
import re
import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from codewave.errors import ContextTooLong, ModelError
from codewave.llm import connection
from codewave.records import Image, UserMessage
from tests.support.model_server import ModelServer, Scripted, calls, fail, raw, say
from tests.support.model_wires import BOUNDARY
from tests.support.waiting import until


async def test_broken_streams_are_retried_and_nothing_doubles(model, client):
    whole = calls(("Bash", {"command": "ls"}), text="Once.")
    model.script(
        whole.dropped(after=2), raw({"type": "error", "error": {"message": "Overloaded"}}), raw("{no"), whole
    )
    reply = await client.ask()
    assert (reply.text, client.shown, len(reply.calls)) == ("Once.", "Once.", 1)
    assert [(retry.attempt, retry.limit) for retry in client.retries] == [(1, 3), (2, 3), (3, 3)]
    for retry, word in zip(client.retries, ["dropped", "Overloaded", "unreadable"], strict=True):
        assert word in retry.reason


@pytest.mark.parametrize("ending", [(), ("[DONE]",)])
async def test_a_stream_with_no_finish_reason_is_never_a_reply(model, connect, ending):
    model.policy = lambda _: raw({"choices": [{"delta": {"content": "Half"}}]}, *ending)
    with pytest.raises(ModelError, match="ended its reply early"):
        await connect().ask()
    assert len(model.requests) == 4


async def test_a_finished_reply_counts_though_its_stream_then_breaks_or_stays_open(model, connect):
    whole = {"choices": [{"delta": {"content": "Whole."}, "finish_reason": "stop"}]}
    model.script(raw(whole, BOUNDARY).dropped(), raw(whole, "[DONE]", BOUNDARY).held(threading.Event()))
    client = connect()
    assert [(await client.ask()).text for _ in range(2)] == ["Whole.", "Whole."]
    assert client.retries == []


async def test_a_reply_past_the_size_limit_is_given_up(model, connect, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_CHARACTERS", 1000)
    model.script(say(["again"] * 100))
    with pytest.raises(ModelError, match="a reply without end"):
        await connect().ask()


async def test_a_stalled_stream_is_given_up(model, connect):
    model.script(say(["a", "b"]).held(threading.Event(), after=1))
    client = connect(retry={"stall_timeout": 0.2, "first_delay": 0, "limit": 100})
    assert (await client.ask()).text == "Noted."
    assert "sent nothing for 0.2 seconds" in client.retries[0].reason


async def test_keep_alives_do_not_hold_a_stream_for_ever(model, connect):
    def pings():
        while True:
            yield {"type": "ping"}
            time.sleep(0.01)

    model.script(Scripted(events=pings()))
    client = connect(retry={"stall_timeout": 0.2, "first_delay": 0, "limit": 100})
    assert (await client.ask()).text == "Noted."
    assert re.search("only keep-alives for 0.6|nothing for 0.2", client.retries[0].reason)  # if starved


async def test_delays_double_up_to_the_limit_of_tries(model, connect):
    model.script(fail(500, "a"), fail(529, "b"), fail(408, "c"), fail(503, "still down"))
    client = connect(retry={"limit": 3, "first_delay": 0.004})
    with pytest.raises(ModelError, match=r"503 \(still down\)\. Try again later"):
        await client.ask()
    assert [retry.seconds for retry in client.retries] == pytest.approx([0.0035, 0.007, 0.014], rel=0.15)


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
async def test_retry_after_is_obeyed_and_a_cancel_ends_the_wait(model, connect, form):
    headers = {
        "seconds": {"Retry-After": "300"},
        "milliseconds": {"Retry-After-Ms": "300000"},
        "date": {"Retry-After": formatdate(time.time() + 300, usegmt=True)},
    }
    model.script(fail(429, "Slow down", headers[form]))
    client = connect()
    asking = client.start()
    await until(lambda: client.retries)
    asking.cancel()
    await asyncio.sleep(0)
    assert asking.cancelled()
    assert client.retries[0].seconds == pytest.approx(300, abs=40)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (fail(401, "No."), "/setup"),
        (fail(401, "Incorrect API key provided"), "refused the API key. Put a valid key in OPENAI_API_KEY"),
        (fail(400, "API key not valid. Please pass a valid API key."), "refused the API key"),
        (fail(404, "The model `scripted` does not exist"), "has no model named scripted"),
        (fail(404, "<html>Nothing here</html>"), "status 404. Check the base URL"),
        (fail(429, "insufficient_quota"), "no credit left"),
        (fail(429, "Daily limit", {"Retry-After": "7200"}), "Try again in 2h 00m"),
        (fail(400, "Odd\n\x1b[31m" + "x" * 9000), "refused the request (Odd [31mxxx"),
        (fail(400, "No image here"), "refused the request (No image here)"),
        (fail(200, "Unknown model"), "has no model named scripted"),
        (raw({"error": {"message": "No", "code": 403}}), "refused the request (No)"),
        (raw({"choices": [{"finish_reason": "content_filter"}]}), "safety filter"),
        (say("", reasoning="Hm.", truncated=True), "Raise max_output_tokens"),
    ],
)
async def test_a_lasting_failure_is_one_line_with_a_remedy_and_no_retry(model, connect, answer, words):
    model.script(answer)
    with pytest.raises(ModelError) as caught:
        await connect().ask()
    assert words in str(caught.value)
    assert caught.value.remedy
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 500
    assert len(model.requests) == 1


async def test_each_providers_words_for_a_full_window_are_known(model, client):
    for answer in (
        fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        fail(400, "This model's maximum context length is 8192 tokens."),
        fail(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        fail(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        fail(400, "Range of input length should be [1, 30720]"),
        fail(400, "prompt token count of 9000 exceeds the limit of 8000"),
        fail(400, "The prompt (length 9000) is longer than the maximum model length of 8192."),
        fail(413, ""),
        raw({"type": "error", "code": "context_length_exceeded", "message": "Too much"}),
    ):
        model.script(answer)
        with pytest.raises(ContextTooLong):
            await client.ask()


async def test_a_refused_connection_is_not_retried(connect, wire):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = connect(wire, base_url=f"http://me:password@127.0.0.1:{deaf.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match=r"^Cannot connect to 127\.0\.0\.1:\d+.*Check that the server"):
            await client.ask()
    assert client.events == []


async def test_the_key_is_in_no_error_text(model, client):
    model.script(fail(500, f"Bad {client.key}"), raw(f"{{{client.key}"), fail(400, "x" * 285 + client.key))
    with pytest.raises(ModelError) as caught:
        await client.ask()
    told = "".join(traceback.format_exception(caught.value)) + repr(client.events) + repr(client.model.choice)
    assert told.count("[key]") == 3
    assert client.key[:10] not in told


async def test_a_redirect_is_not_followed(model, client):
    with ModelServer() as elsewhere:
        model.script(fail(307, "Moved", {"Location": f"{elsewhere.url}/messages"}))
        with pytest.raises(ModelError, match="status 307"):
            await client.ask()
    assert elsewhere.requests == []


async def test_an_unusable_proxy_variable_is_reported_by_the_request(connect, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1")
    client = connect()
    await client.model.prepare()
    with pytest.raises(ModelError, match="proxy and certificate variables"):
        await client.ask()


async def test_an_empty_reply_is_tried_again_twice_and_still_counted(model, client):
    model.script(say(""), say(" \n"), say("Here."), say(""), say(""), say(""))
    reply = await client.ask()
    assert (reply.text, reply.usage.output_tokens) == ("Here.", 15)
    with pytest.raises(ModelError, match="empty reply"):
        await client.ask()
    assert len(model.requests) == 6


async def test_a_refused_image_is_left_out_from_then_on(model, connect):
    model.script(fail(500, "image input is not supported"))
    client = connect()
    first, second = (
        UserMessage(text="See", images=(Image(media_type="image/png", base64=data),))
        for data in ("AAAA", "BBBB")
    )
    reply = await client.ask(first)
    await client.ask(first, reply, second)
    assert ["AAAA" in str(request.body) for request in model.requests] == [True, False, False]
    assert "BBBB" in str(model.requests[2].body)
    assert "image is left out" in model.requests[1].fresh


async def test_reasoning_that_the_server_no_longer_accepts_is_left_out(model, connect):
    model.script(
        say("One.", reasoning="Hm."), fail(400, "messages.1: Invalid `signature` in `thinking` block")
    )
    client = connect("messages")
    history = UserMessage(text="Go"), await client.ask(), UserMessage(text="More")
    await client.ask(*history)
    await client.ask(*history)
    assert ["sealed" in str(request.body) for request in model.requests] == [False, True, False, False]
