"""The model's questions to the person, which are no permission requests."""

import pytest

from tests.support.model_server import call
from tests.support.waiting import wait_until


def ask(chat, model, several=False):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Green"}, {"label": "Blue"}]
    model.script(
        call(
            "AskUserQuestion", questions=[{"question": "Which?", "options": options, "multiSelect": several}]
        )
    )
    return chat.begin("Ask")


def told(chat, model, prompt):
    assert chat.stop_reason(prompt) == "end_turn"
    return model.requests[-1].results[-1]


def press(chat, number, name):
    question = chat.question(number)
    chat.choose(question, next(o["optionId"] for o in question["params"]["options"] if o["name"] == name))


def test_a_button_answers(chat, model):
    prompt = ask(chat, model)
    assert "Red: Warm" in str(chat.question()["params"]["toolCall"]["content"])
    press(chat, 1, "Green")
    assert told(chat, model, prompt) == "Answer: Green"


def test_several_are_ticked_one_after_another(chat, model):
    prompt = ask(chat, model, several=True)
    for number, name in enumerate(("Blue", "Green", "Red", "✓ Green", "Done"), 1):
        press(chat, number, name)
    assert told(chat, model, prompt) == "Answer: Red; Blue"


@pytest.mark.parametrize("chosen", ["first", "once", "always"])
def test_an_editor_that_allows_everything_answers_nothing(chat, model, chosen):
    prompt = ask(chat, model, several=True)
    options = chat.question()["params"]["options"]
    assert not any(option["kind"].startswith("allow") for option in options)
    chat.choose(chat.question(), options[0]["optionId"] if chosen == "first" else chosen)
    assert told(chat, model, prompt) == "The user chose not to answer."


@pytest.fixture
def with_forms(editor, project):
    editor.initialize(elicitation={"form": {}})
    chat = editor.new(project)
    editor.initialize()
    return chat


@pytest.mark.parametrize(
    ("several", "answer", "result"),
    [
        (False, {"action": "accept", "content": {"choice": "Blue"}}, "Answer: Blue"),
        (False, {"action": "accept", "content": {"choice": "Blue", "text": " Teal "}}, "Answer: Teal"),
        (True, {"action": "accept", "content": {"choice": ["Red", 7], "text": "Teal"}}, "Answer: Red; Teal"),
        (False, {"action": "accept", "content": {"choice": "Pink"}}, "The user chose not to answer."),
        (True, {"action": "decline"}, "The user chose not to answer."),
    ],
)
def test_a_form_answers(editor, with_forms, model, several, answer, result):
    prompt = ask(with_forms, model, several)
    [form] = wait_until(lambda: with_forms.messages("elicitation/create"))
    field = form["params"]["requestedSchema"]["properties"]["choice"]
    assert [o["const"] for o in (field["items"]["anyOf"] if several else field["oneOf"])] == [
        "Red",
        "Green",
        "Blue",
    ]
    editor.send({"id": form["id"], "result": answer})
    assert told(with_forms, model, prompt) == result


def test_a_cancel_withdraws_the_form(editor, with_forms, model):
    prompt = ask(with_forms, model)
    [form] = wait_until(lambda: with_forms.messages("elicitation/create"))
    editor.send(with_forms.cancellation)
    assert with_forms.stop_reason(prompt) == "cancelled"
    wait_until(lambda: any(m.get("params") == {"requestId": form["id"]} for m in editor.heard))
