"""The screen as one client among several, whose requests take time and can fail."""

import asyncio
import threading

import pytest

from codewave.errors import CodeWaveError
from codewave.events import Approval
from codewave.protocol.requests import AnswerApproval, SaveFile, Submit
from codewave.protocol.review import GetDiff, ListReview
from codewave.tui import patience
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, UP, ctrl
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven
from tests.tui.files.project import F4, make_shop, write


def intercept(ui, before):
    """Awaits `before(request)` ahead of each request of the conversation on screen."""
    client = ui.app.conversations.clients[-1]
    answer = client.request

    async def request(asked):
        await before(asked)
        return await answer(asked)

    client.request = request


async def test_it_attaches_in_mid_reply_and_leaves_anothers_prompt_alone(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        other = await ui.app.opener.connect(lambda event: None)
        await other.request(Submit("first"))
        await other.request(Submit("theirs"))
        await until(lambda: other.snapshot.activity.reply)
        ui.submit(f"/resume {other.snapshot.session_id}")
        await ui.sees("first", "Partial", "Working", "queued: theirs")
        ui.submit("mine")
        await ui.sees("queued: mine")
        ui.send(ESC)
        await ui.sees("Cancelled", without="queued:")
        await ui.holds("mine")
        assert ui.text.count("Partial") == 1


async def test_a_question_from_before_shows_and_closes_when_another_answers(project, model):
    model.script(call("Bash", command="touch made"))
    async with driven(project) as ui:
        other = await ui.app.opener.connect(lambda event: None)
        await other.request(Submit("go"))
        (asked,) = await until(lambda: other.snapshot.activity.approvals)
        ui.submit(f"/resume {other.snapshot.session_id}")
        await ui.sees("touch made", ANSWERABLE)
        await other.request(AnswerApproval(asked, Approval("once")))
        await ui.sees("Noted.", without="Allow Bash?")


async def test_slow_requests_keep_the_order_of_keys(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        intercept(ui, lambda _: asyncio.sleep(0.03))
        ui.submit("first")
        await ui.sees("Partial")
        ui.send("a" + ENTER, "b" + ENTER, "c" + ENTER, UP + UP, ESC, "!")
        await ui.holds("a!\nb\nc")


async def test_a_prompt_or_an_answer_that_does_not_arrive_is_not_lost(project, model):
    failing = {Submit, AnswerApproval}

    async def fail_once(request):
        if type(request) in failing:
            failing.remove(type(request))
            raise CodeWaveError(f"No {type(request).__name__} got through.")

    model.script(call("Bash", command="touch made"))
    async with driven(project) as ui:
        intercept(ui, fail_once)
        ui.submit("go")
        await ui.sees("No Submit got through", "› go")
        ui.send(ENTER)
        await ui.sees(ANSWERABLE)
        ui.send(ENTER)
        await ui.sees("No AnswerApproval got through", "Allow once")
        ui.send(ENTER)
        await ui.sees("Noted.")
    assert (project / "made").exists()


async def test_a_change_that_lands_while_a_save_is_on_its_way_is_not_overwritten(project, model):
    async def overtake(request):
        if isinstance(request, SaveFile):
            request.path.write_text("theirs\n")

    (project / "a.txt").write_text("old\n")
    async with driven(project) as ui:
        intercept(ui, overtake)
        ui.submit("/open a.txt")
        await ui.sees("a.txt:1:1")
        ui.send("mine" + ctrl("s"))
        await ui.sees("It has changed on disk")
    assert (project / "a.txt").read_text() == "theirs\n"


@pytest.mark.parametrize(("hangs", "before", "key"), [(ListReview, "", F4), (GetDiff, F4, DOWN)])
async def test_keys_that_wait_for_a_hung_review_give_way_to_quitting(
    project, model, monkeypatch, hangs, before, key
):
    monkeypatch.setattr(patience, "SECONDS_FOR_AN_ANSWER", 0.1)
    make_shop(project)
    write(project, {"README.md": "# Store\n", "shop/stock.py": "STOCK = []\n"})
    stuck, released = [], asyncio.Event()

    async def hang(request):
        if isinstance(request, hangs):
            stuck.append(request)
            await released.wait()

    async with driven(project) as ui:
        ui.send(before)
        await ui.sees("# Store" if before else "F1 help")
        intercept(ui, hang)
        ui.send(key)
        await until(lambda: stuck)
        ui.send(" n", ctrl("q"))
        try:
            await until(lambda: ui.app.lifetime.ending)
        finally:
            released.set()
