import threading

import pytest

from codewave.errors import ModelError
from codewave.llm import local_servers
from codewave.llm.choice import ModelChoice
from codewave.llm.limits import Limits
from codewave.llm.trial import try_model
from tests.support.local_servers import llama_cpp, lm_studio, older_lm_studio, ollama, vllm


@pytest.mark.parametrize(
    ("pose", "remedy"),
    [
        (ollama, "OLLAMA_CONTEXT_LENGTH=32768"),
        (llama_cpp, "--ctx-size 32768"),
        (vllm, "--max-model-len 32768"),
        (lm_studio, "LM Studio with a context length of 32768"),
        (older_lm_studio, "LM Studio"),
    ],
)
async def test_a_small_window_gets_its_servers_remedy_which_works_at_once(model, connect, pose, remedy):
    limits = connect().model.limits
    pose(model, 4096)
    with pytest.raises(ModelError, match=f"window of 4,096 tokens.*{remedy}"):
        await limits.require_room(3500)
    pose(model, 32_768)
    await limits.require_room(3500)
    asked = len(model.looked_up)
    await limits.require_room(3500)
    assert (await limits.window(), len(model.looked_up)) == (32_768, asked)


@pytest.mark.parametrize("pose", [ollama, llama_cpp, vllm, lm_studio])
@pytest.mark.parametrize("window", [None, 0, "4096", True])
async def test_a_server_that_does_not_say_is_assumed_to_have_the_usual(model, connect, pose, window):
    pose(model, window)
    limits = connect().model.limits
    await limits.require_room(3500)
    assert await limits.window() == 128_000


async def test_a_server_that_does_not_answer_is_not_waited_for(model, connect, monkeypatch):
    monkeypatch.setattr(local_servers, "_ANSWER_SECONDS", 0.05)
    model.pages["/v1/models"] = (over := threading.Event()).wait
    assert (await connect().model.limits.served()).window is None
    over.set()


async def test_a_model_that_loads_on_first_use_is_asked_about_again(model, connect):
    limits = connect().model.limits
    for window in None, 16_384:
        lm_studio(model, window)
        assert (await limits.served()).window == window


async def test_a_hosted_model_costs_no_request():
    limits = Limits(ModelChoice("openai", "x", "https://api.openai.com/v1"), pytest.fail)
    assert (await limits.require_room(3500)).window is None


@pytest.mark.parametrize(
    ("pose", "setting", "window"),
    [(llama_cpp, 50_000, 50_000), (ollama, 9000, 9000), (ollama, 50_000, 20_000)],
)
async def test_the_setting_wins_unless_the_server_would_cut_in_silence(model, connect, pose, setting, window):
    pose(model, 20_000)
    limits = connect(context_window=setting).model.limits
    await limits.require_room(3500)
    assert await limits.window() == window


async def test_on_messages_the_longest_reply_fits_the_window(model, connect):
    vllm(model, 40_000)
    client = connect("messages")
    await client.model.limits.require_room(3500)
    await client.ask()
    assert model.requests[0].body["max_tokens"] == 8000


async def test_the_trial_of_a_model_finds_a_small_window(model, connect):
    ollama(model, 4096)
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        await try_model(connect().model.choice)
