"""An editor that starts `codewave acp` with no model, no key, or a wrong one."""

import os

from tests.acp_server.editor import Editor
from tests.support.model_server import ModelServer, fail, say


def test_with_no_key_it_asks_for_a_login_and_then_works(project, home, model):
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "CODEWAVE_HOME")}
    with Editor(environment=environment) as editor:
        [method] = editor.initialize()["authMethods"]
        assert "type" not in method and "codewave acp --setup" in method["description"]
        [in_terminal] = editor.initialize(auth={"terminal": True})["authMethods"]
        assert (in_terminal["type"], in_terminal["args"]) == ("terminal", ["--setup"])

        for settings, cause in (
            ("", "No model is set."),
            ('model = "anthropic:any"', "no key for anthropic"),
        ):
            (home / "config.toml").write_text(settings)
            error = editor.exchange("session/new", cwd=str(project), mcpServers=[])["error"]
            assert error["code"] == -32000 and cause in error["message"]
            assert editor.exchange("authenticate", methodId=method["id"])["error"]["code"] == -32000

        (home / "config.toml").write_text(f'model = "openai:scripted"\nbase_url = "{model.url}"')
        assert editor.exchange("authenticate", methodId="other")["error"]["code"] == -32602
        assert editor.call("authenticate", methodId=method["id"]) == {}
        assert editor.new(project).reply_to("Hello") == "Noted."


def test_after_a_refused_key_the_same_session_takes_the_new_one(editor, chat, model, shared_environment):
    model.script(fail(401, "Bad key"))
    assert editor.answer_to(chat.begin("Hello"))["error"]["code"] == -32000
    with open(f"{shared_environment['CODEWAVE_HOME']}/config.toml", "w") as settings:
        settings.write(f'model = "openai:new"\nbase_url = "{model.url}"\napi_key = "another-key-0123"\n')
    assert chat.prompt("Again") == "end_turn"
    request = model.requests[-1]
    assert (request.body["model"], request.headers["authorization"]) == ("new", "Bearer another-key-0123")


def test_with_a_key_and_no_model_the_menu_offers_some_and_the_cost_is_told(project):
    with ModelServer() as model:
        environment = {name: os.environ[name] for name in ("PATH", "HOME", "CODEWAVE_HOME")}
        keys = {"DEEPSEEK_API_KEY": "never-sent-0123456789", "ANTHROPIC_BASE_URL": model.url}
        with Editor(environment=environment | keys) as editor:
            chat = editor.new(project)
            [_, menu] = chat.call("session/set_config_option", configId="mode", value="plan")["configOptions"]
            assert menu["currentValue"] == ""
            assert {option["value"].partition(":")[0] for option in menu["options"]} == {"deepseek", ""}
            assert editor.answer_to(chat.begin("Hello"))["error"]["code"] == -32000

            chat.call("session/set_config_option", configId="model", value="anthropic:claude-sonnet-4-5")
            model.script(say("Hi.", usage=(100_000, 0)))
            chat.prompt("Hello")
            assert chat.updates("usage_update")[-1]["cost"] == {"amount": 0.3, "currency": "USD"}
