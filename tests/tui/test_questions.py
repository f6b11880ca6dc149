import pytest

from codewave.events import Approval, ApprovalRequest, Choices, Option
from codewave.tui import approvals
from codewave.tui.asking import question
from tests.support.model_server import call
from tests.support.terminal import DOWN, ENTER, UP
from tests.tui.driven import ANSWERABLE, driven

STORES = {"question": "Which store?", "options": [{"label": "[b]Redis", "description": "Fast"}, "SQLite"]}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(approvals, "QUIET_SECONDS", 0.02)
    monkeypatch.setattr(question, "REACTION_SECONDS", 0.02)
    monkeypatch.setattr(question, "NUMBER_SECONDS", 0.02)


async def test_one_several_own_words_and_no_answer_reach_the_model_even_in_bypass(project, model):
    questions = [
        STORES,
        {"question": "Which systems?", "options": ["Linux", "macOS", "BSD"], "multiSelect": True},
        STORES | {"question": "And for tests?"},
        STORES | {"question": "And for logs?", "header": "Logs"},
    ]
    model.script(call("AskUserQuestion", questions=questions))
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("go")
        await ui.sees("Which store?", "1. [b]Redis  Fast", "waiting for you", ANSWERABLE)
        ui.send("2")
        await ui.sees("Which systems?", "[ ] Linux", ANSWERABLE)
        ui.send(ENTER, DOWN, " ", ENTER, DOWN, " ")
        await ui.sees("[x] Linux", "[ ] macOS", "[x] BSD")
        ui.send("4")
        await ui.sees("And for tests?", ANSWERABLE)
        ui.send(UP, UP, ENTER, "a dict", ENTER)
        await ui.sees("And for logs?", ANSWERABLE)
        ui.send("4")
        await ui.sees("Answer: Linux; BSD", "Noted.")
    answers = ["Answer: SQLite", "Answer: Linux; BSD", "Answer: a dict", "The user chose not to answer."]
    assert model.requests[-1].results[0].split("\n")[1::2] == answers
    assert "header" not in model.requests[-1].results[0]


async def test_a_long_list_scrolls(project, model):
    choices = Choices(tuple(Option(f"country {number}") for number in range(200)), takes_text=False)
    async with driven(project, size=(80, 24)) as ui:
        asking = ui.ask(ApprovalRequest("mcp__travel", "Where to?", choices=choices))
        await ui.sees("Where to?", "country 0", ANSWERABLE)
        ui.send(UP, UP)
        await ui.sees("Where to?", "country 199", without="country 0")
        ui.send(ENTER)
        assert await asking.wait() == Approval("once", answer=("country 199",))


async def test_nobody_and_an_approver_that_says_yes_to_all_choose_nothing(start, model):
    async def approve(_request):
        return Approval("once")

    for approver, words in ((None, "Nobody is here"), (approve, "chose not to answer")):
        model.script(call("AskUserQuestion", questions=[STORES]))
        await (await start(approve=approver)).agent.send("go")
        assert words in model.requests[-1].results[0]
