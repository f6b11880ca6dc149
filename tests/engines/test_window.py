import itertools

import pytest

from tests.support.local_servers import ollama
from tests.support.model_server import calls, fail, raw, say

PAGE = "word " * 1000


def tokens(request):
    return (len(str(request.body.get("tools"))) + sum(len(row.text) for row in request.rows)) // 4


async def outcomes(talk, *prompts):
    return [(await talk.agent.send(prompt)).status for prompt in prompts]


@pytest.mark.parametrize(
    ("counts", "prompt"),
    [([4096], PAGE), ([4096], PAGE * 3), ([4096], PAGE[:1000]), ([4000, 3500, 3900], PAGE)],
    ids=["to the token", "large steps", "small steps", "by whole messages"],
)
async def test_a_server_that_cuts_in_silence_stops_the_turn(start, model, counts, prompt):
    counted = itertools.cycle(counts)
    model.policy = lambda request: say("Noted.", usage=(min(tokens(request), next(counted)), 5))
    talk = await start()
    for _ in range(12):
        if (outcome := await talk.agent.send(prompt)).status != "completed":
            break
    assert "stopped growing" in outcome.reason and "Give the server a window of" in outcome.reason
    assert talk.agent.session.usage.output_tokens == 5 * len(model.requests)
    model.policy = lambda request: say("Noted.", usage=(tokens(request), 5))
    assert await outcomes(talk, "It is wider now.") == ["completed"]


async def test_it_stops_again_for_as_long_as_the_server_cuts(start, model):
    model.script(*(say("Noted.", usage=(count, 5)) for count in (3736, 3713, 3705, 3661)))
    assert await outcomes(await start(), *[PAGE] * 4) == ["completed", "failed", "failed", "failed"]


async def test_a_call_from_a_cut_conversation_does_not_run_and_the_remedy_fits(start, model, project):
    ollama(model, None)
    talk = await start()
    model.script(say("One.", usage=(4096, 5)), calls(("Bash", {"command": "touch ran"}), usage=(4096, 5)))
    await talk.agent.send(PAGE)
    assert "OLLAMA_CONTEXT_LENGTH" in (await talk.agent.send(PAGE)).reason
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "count",
    [
        lambda request: 0,
        lambda request: 10,
        lambda request: len(request.fresh) // 3 if request.said("assistant") else tokens(request),
        lambda request: tokens(request) // 2,
    ],
    ids=["none", "made up", "only uncached", "packed tightly"],
)
async def test_other_ways_of_counting_are_no_alarm(start, model, count):
    model.policy = lambda request: say("Noted.", usage=(count(request), 5))
    assert set(await outcomes(await start(), PAGE, PAGE, "hi", PAGE * 3, PAGE, PAGE)) == {"completed"}


async def test_dropped_reasoning_a_compaction_and_another_model_are_no_alarm(start, model):
    talk = await start()
    model.script(*(say("Noted.", usage=(size, 5)) for size in (30_000, 20_000, 20_000)))
    assert set(await outcomes(talk, PAGE, PAGE, PAGE)) == {"completed"}
    model.policy = lambda request: say("Noted.", usage=(4096, 5))
    await talk.handle.compact("")
    assert await outcomes(talk, PAGE * 2) == ["completed"]
    talk.handle.set_model("openai:another")
    assert await outcomes(talk, PAGE) == ["completed"]
    assert await outcomes(talk, PAGE) == ["failed"]


async def test_ollama_is_never_sent_more_than_its_window(start, model):
    ollama(model, 16_384)
    talk = await start()
    assert await outcomes(talk, PAGE * 20, "short") == ["failed", "completed"]
    assert max(map(tokens, model.requests)) < 16_384


async def test_a_reply_that_fails_is_paid_for(start, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 0, "total_tokens": 900}
    model.script(raw({"choices": [{"finish_reason": "content_filter"}], "usage": usage}), fail(400, "No."))
    talk = await start()
    assert await outcomes(talk, "one", "two") == ["failed", "failed"]
    assert [paid.usage.output_tokens for paid in talk.agent.session.spending] == [800]


async def test_the_cache_key_is_the_sessions_id(start, model):
    talk = await start(wire="responses")
    await outcomes(talk, "one", "two")
    assert [request.body["prompt_cache_key"] for request in model.requests] == [talk.agent.session.id] * 2
