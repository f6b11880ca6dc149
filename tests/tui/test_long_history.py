"""A screen begins with the end of a long conversation, and gets the rest when it needs it."""

import pytest
from textual.pilot import Pilot

from codewave.agent.catalog import LOG_NAME
from codewave.agent.session import Session
from codewave.config import Folders
from codewave.host.opener import RECENT_RECORDS
from codewave.protocol.requests import Rewind
from codewave.records import Reply, UserMessage
from tests.support.terminal import ESC, TAB, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven

PROMPTS = RECENT_RECORDS
PAGE_UP, HOME = "\x1b[5~", "\x1b[H"
EVERYTHING = [text for n in range(1, PROMPTS + 1) for text in (f"Question {n}?", f"Answer {n}.")]


@pytest.fixture
async def ui(project, model):
    session = Session("long", Folders.of(project).sessions / "long" / LOG_NAME)
    for text in EVERYTHING:
        session.append(UserMessage(text=text) if text.endswith("?") else Reply(text=text))
    session.close()
    async with driven(project, resume="long") as ui:
        await ui.sees(EVERYTHING[-1])
        assert ui.app.conversations.snapshot.left_out == PROMPTS - 1
        assert ui.app.conversations.snapshot.first_prompt == EVERYTHING[0]
        yield ui


def held(ui):
    return [record.text for record in ui.app.conversations.snapshot.records]


async def test_scrolling_up_fetches_the_rest_and_keeps_its_place(ui):
    ui.app.chat.scroll_lines(-2 * (RECENT_RECORDS - 40))
    before = ui.text
    assert "Answer 170." in before and held(ui) != EVERYTHING
    await until(lambda: held(ui) == EVERYTHING)
    assert ui.text == before
    ui.send(PAGE_UP * 3)
    await ui.sees("Answer 149.", "Question 150?", without="not loaded")


async def test_home_reaches_the_very_start(ui):
    ui.send(TAB, HOME)
    await ui.sees("Question 1?", "Answer 1.", without="not loaded")


async def test_a_search_covers_all(ui):
    ui.send(ctrl("f"), "Answer 7.")
    await ui.sees("Question 7?")


async def test_an_export_is_whole(ui, project):
    ui.submit("/export talk.md")
    await ui.sees("Saved the conversation")
    assert [line for line in (project / "talk.md").read_text().split("\n\n") if "#" not in line] == [
        *EVERYTHING[:-1],
        f"{EVERYTHING[-1]}\n",
    ]


async def test_a_rewind_may_go_back_to_what_was_left_out(ui):
    await ui.app.conversations.request(Rewind(3, files=False))
    await ui.sees("Question 1?", "Answer 2.", without="Question 3?")
    assert held(ui) == EVERYTHING[:4]


async def test_without_a_host_no_partial_export_is_made_and_a_search_says_what_it_covers(ui, project):
    ui.host.end()
    await ui.sees("closed from elsewhere")
    ui.submit("/export talk.md")
    await ui.sees("Resume it to go on.")
    assert not (project / "talk.md").exists()
    ui.send(ctrl("f"), "Answer 200.")
    await ui.sees("Question 200?")
    ui.send(ESC, ctrl("l"))
    await ui.sees("Only the latest messages are searched")
    ui.send(TAB, HOME)
    await ui.sees("Earlier messages are not loaded")


@pytest.mark.parametrize(("row", "is_loaded"), [(3, False), (21, True)])
async def test_a_click_on_the_scrollbar_leads_to_one_place(ui, row, is_loaded):
    ui.send(PAGE_UP)
    await until(lambda: not ui.app.chat.following)
    await Pilot(ui.app).click(ui.app.chat, (ui.app.chat.size.width - 1, row))
    if is_loaded:
        top = ui.text.split()[:12]
        await ui.app.conversations.recall()
        assert ui.text.split()[:12] == top
    else:
        await ui.sees(f"Answer {int(PROMPTS * row / (ui.app.chat.size.height - 1)) + 2}.")
