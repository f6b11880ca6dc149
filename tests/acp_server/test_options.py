"""The model and mode menus, usage updates, and why a turn stopped."""

import pytest

from tests.support.model_server import raw, say
from tests.support.waiting import wait_until


def menus(holder):
    return {
        o["id"]: (o["currentValue"], [each["value"] for each in o["options"]])
        for o in holder["configOptions"]
    }


def add_settings(environment, text):
    with open(f"{environment['CODEWAVE_HOME']}/config.toml", "a") as settings:
        settings.write(text)


def test_the_model_is_chosen_from_those_of_the_server_and_the_agents(
    editor, project, model, shared_environment
):
    model.names = ["scripted", "text-embedding-3", "large"]
    add_settings(shared_environment, 'agents.other.command = ["other"]\n')
    chat = editor.new(project)
    [opened] = [m["result"] for m in editor.heard if "sessionId" in m.get("result", ())]
    assert menus(opened)["model"] == ("openai:scripted", ["openai:scripted", "acp:other"])
    [listed] = wait_until(lambda: chat.updates("config_option_update"))
    assert menus(listed)["model"][1] == ["openai:scripted", "acp:other", "openai:large"]

    assert (
        menus(chat.call("session/set_config_option", configId="model", value="openai:large"))["model"][0]
        == "openai:large"
    )
    chat.prompt("Hello")
    assert model.requests[-1].body["model"] == "large"
    chat.prompt("/model openai:unlisted")
    current, offered = menus(chat.updates("config_option_update")[-1])["model"]
    assert current == offered[-1] == "openai:unlisted"


def test_the_mode_is_an_option_too(asking):
    assert menus(asking.call("session/set_config_option", configId="mode", value="plan"))["mode"][0] == "plan"
    assert asking.updates("current_mode_update")[-1]["currentModeId"] == "plan"
    asking.call("session/set_mode", modeId="bypass")
    assert menus(asking.updates("config_option_update")[-1])["mode"][0] == "bypass"


@pytest.mark.parametrize(
    ("option", "value"), [("colour", "red"), ("model", "x"), ("mode", "x"), ("mode", True)]
)
def test_a_wrong_option_is_refused(editor, asking, option, value):
    answer = editor.exchange("session/set_config_option", sessionId=asking.id, configId=option, value=value)
    assert answer["error"]["code"] == -32602


def test_usage_comes_before_the_answer_and_again_after_loading(editor, project, model, shared_environment):
    add_settings(shared_environment, "context_window = 64000\n")
    chat = editor.new(project)
    model.script(say("Hi.", usage=(4000, 25)))
    answer = editor.answer_to(chat.begin("Hello"))
    usage = {"sessionUpdate": "usage_update", "used": 4025, "size": 64000}
    assert usage in [m.get("params", {}).get("update") for m in editor.heard[: editor.heard.index(answer)]]
    chat.call("session/close")
    chat.forget()
    chat.call("session/load", cwd=str(project), mcpServers=[])
    assert wait_until(lambda: chat.updates("usage_update")) == [usage]


@pytest.mark.parametrize(
    ("finish", "reason", "said"),
    [("content_filter", "refusal", "safety filter"), ("length", "max_tokens", "output limit")],
)
def test_a_reply_that_never_came_has_its_stop_reason(chat, model, finish, reason, said):
    model.script(raw({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, "[DONE]"))
    assert chat.prompt("Hello") == reason
    assert said in chat.text()
    assert chat.prompt("Again") == "end_turn"
