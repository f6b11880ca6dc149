"""What an editor may add to a prompt or an answer, in `_meta.codewave`."""

import pytest

from tests.support.model_server import call


def prompt_with(chat, **in_view):
    request = chat.prompting("And this?")
    request["params"]["_meta"] = {"codewave": {"inView": in_view}}
    chat.editor.send(request)
    return chat.editor.answer_to(request)


def answer(chat, number, option, **typed):
    outcome = {"outcome": "selected", "optionId": option}
    result = {"outcome": outcome, "_meta": {"codewave": typed}}
    chat.editor.send({"id": chat.question(number)["id"], "result": result})


def test_the_selection_goes_with_the_prompt(chat, model, project):
    (path := project / "a.py").write_text("x = 1\n")
    assert chat.call("_codewave/mayShowFile", path=str(path)) == {"allowed": True}
    prompt_with(chat, path=str(path), first=7, selection="x = 1")
    assert "[Selected in the editor: a.py:7]\n7\tx = 1" in model.requests[0].fresh
    assert prompt_with(chat, path="a.py")["error"]["code"] == -32602


@pytest.mark.parametrize("name", [".env", "link", "denied.txt"])
def test_a_secret_or_denied_file_stays_out_even_in_bypass_mode(chat, model, project, name):
    for file in (".env", "denied.txt"):
        (project / file).write_text("hush")
    (project / "link").symlink_to(".env")
    chat.prompt("/permissions deny Read(denied.txt)")
    assert chat.call("_codewave/mayShowFile", path=str(project / name)) == {"allowed": False}
    prompt_with(chat, path=str(project / name), selection="hush")
    assert "hush" not in str(model.requests[0].body) and "is not sent" in chat.text()


def test_a_denial_takes_a_reason(asking, model):
    model.script(call("Bash", command="touch a"))
    prompt = asking.begin("Go")
    answer(asking, 1, "deny", reason="Use b instead")
    asking.stop_reason(prompt)
    assert "Use b instead" in model.requests[1].results[0]


def test_the_rules_can_be_edited_and_a_bad_one_is_asked_again(asking, model, project):
    model.script(call("Bash", command="touch a"), call("Bash", command="mkdir b"))
    prompt = asking.begin("Go")
    assert asking.question()["params"]["_meta"]["codewave"]["rules"]
    answer(asking, 1, "session", rules=["Bash("])
    answer(asking, 2, "session", rules=["Bash(touch *)", "Bash(mkdir *)"])
    assert asking.stop_reason(prompt) == "end_turn" and (project / "b").is_dir()
