import asyncio
import time
from types import SimpleNamespace

import pytest

from codewave.events import Approval, ApprovalAsked, ApprovalClosed, ApprovalRequest, CallStarted
from codewave.records import ToolCall
from codewave.tui import approvals
from codewave.tui.asking import question
from codewave.tui.chat import calls, transcript
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl, pasted
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven

PAGE_UP, PAGE_DOWN, RIGHT, BACKSPACE = "\x1b[5~", "\x1b[6~", "\x1b[C", "\x7f"
RULES = ("Bash(make a, b)", "Bash(pytest *)")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(approvals, "QUIET_SECONDS", 0.02)
    monkeypatch.setattr(question, "REACTION_SECONDS", 0.02)
    monkeypatch.setattr(question, "NUMBER_SECONDS", 0.02)


def ask(ui, subject, **details):
    worker = ui.ask(ApprovalRequest("Bash", subject, **details))
    return asyncio.ensure_future(worker.wait())


async def test_once_always_and_deny_with_a_reason_reach_the_core(project, model):
    model.script(*(call("Bash", command=f"touch {name}") for name in ("refused", "once", "always", "always")))
    async with driven(project) as ui:
        ui.submit("go")
        await ui.sees("Allow Bash?", "Always allow Bash(touch", ANSWERABLE)
        ui.send(UP + ENTER + "not that name" + ENTER)
        await ui.sees("touch once", ANSWERABLE)
        ui.send(ENTER)
        await ui.sees("touch always", ANSWERABLE)
        ui.send("3")
        await ui.sees("Noted.")
    assert "not that name" in model.requests[1].results[0]
    assert [(project / name).exists() for name in ("refused", "once", "always")] == [False, True, True]


async def test_a_question_waits_while_there_is_a_draft_and_several_take_turns(project, model):
    async with driven(project) as ui:
        ui.send("draft")
        await ui.holds("draft")
        first, second = ask(ui, "one", asker="[b]reviewer"), ask(ui, "two")
        await ui.sees("[Ctrl-O] Review · 2 approvals, first [b]reviewer: Bash one")
        quiet = time.monotonic() + 5 * approvals.QUIET_SECONDS
        await until(lambda: ui.app.approvals.question or time.monotonic() > quiet)
        assert not ui.app.approvals.question
        ui.send(ctrl("o"))
        await ui.sees("[b]reviewer asks: allow Bash?", "1 more after this one", without="draft")
        ui.send(ENTER)
        assert await first == Approval("once")
        await ui.sees("› draft")
        ui.send(ctrl("c"))
        await ui.sees("Allow Bash?", ANSWERABLE)
        ui.send(DOWN + ENTER)
        assert await second == Approval("deny")


async def test_keys_meant_for_the_prompt_never_answer(project, model, monkeypatch):
    monkeypatch.setattr(question, "REACTION_SECONDS", 300)
    async with driven(project) as ui:
        answer = ask(ui, "rm -r data")
        await ui.sees("Allow Bash?")
        ui.send(ENTER, "1 yes a" + ENTER)
        await until(lambda: model.requests)
        assert model.requests[0].fresh == "1 yes a"
        await ui.sees("Allow Bash?")
        assert not answer.done()
        ui.send(ESC, ctrl("o"), ENTER)
        assert await answer == Approval("once")


async def test_escape_puts_a_question_off_and_a_cancel_closes_it(project, model):
    model.script(call("Bash", command="touch made"), call("Bash", command="touch other"))
    async with driven(project) as ui:
        ui.submit("go")
        await ui.sees(ANSWERABLE)
        ui.send(ESC)
        await ui.sees("[Ctrl-O] Review · Bash touch made", without="Allow Bash?")
        ui.send(ESC)
        await ui.sees("Cancelled", without="Review")
        ui.submit("again")
        await ui.sees("touch other", ANSWERABLE)
        ui.agent.cancel()
        await ui.sees(without="Allow Bash?")
    assert not (project / "made").exists() and not (project / "other").exists()


async def test_all_of_a_long_command_can_be_read(project, model):
    async with driven(project, size=(80, 24)) as ui:
        answer = ask(ui, "echo \x1b[8m" + " " * 1500 + "; rm hidden")
        await ui.sees("echo ␛[8m", "more lines", ANSWERABLE, without="rm hidden")
        ui.send(ctrl("o"), PAGE_DOWN * 3)
        await ui.sees("; rm hidden")
        ui.send(DOWN + ENTER)
        assert await answer == Approval("deny")


LONG = " ".join(f"word{n}" for n in range(150))
HUNK = "--- a/f\n+++ b/f\n@@ -1 +1,40 @@\n"


@pytest.mark.parametrize(
    ("subject", "details"),
    [
        ("echo" + "\n" * 9 + "THE_END", {}),
        ("echo " + "中" * 400 + " THE_END", {"why": LONG, "always_rules": ("Bash(echo *)",)}),
        ("echo", {"why": f"{LONG} THE_END"}),
        ("echo\n" * 20, {"why": "a\nb\nc\nTHE_END", "asker": LONG}),
        ("echo", {"why": "It asks.", "always_rules": (*LONG.split(), "THE_END")}),
        ("f", {"diff": HUNK + "+line\n" * 39 + "+THE_END\n", "why": LONG}),
    ],
    ids=["lines", "wide", "why", "both", "rules", "diff"],
)
async def test_what_does_not_fit_is_announced_and_can_be_read(project, model, subject, details):
    async with driven(project, size=(80, 24)) as ui:
        answer = ask(ui, subject, **details)
        await ui.sees(
            "llow Bash?", "more lines (Ctrl-O shows all)", "say why…", ANSWERABLE, without="THE_END"
        )
        ui.send(ctrl("o"))
        await ui.sees("show less", "say why…")
        await ui.settled()
        ui.send(PAGE_DOWN * 25)
        await ui.sees("THE_END", without="more lines")
        ui.send(ENTER)
        assert await answer == Approval("once")


async def test_characters_that_hide_or_mislead_are_spelled_out(project, model):
    async with driven(project, size=(80, 24)) as ui:
        answer = ask(ui, "ls\u00a0#; rm a\u200b\u202eb\r\nls", diff=HUNK + "-same\n+same\r\n", why="\u200f")
        await ui.sees("ls‹U+00A0›#; rm a‹U+200B›‹U+202E›b␍", "+ same␍", "‹U+200F›", ANSWERABLE)
        ui.send(ENTER)
        await answer


@pytest.mark.parametrize("paste", ["\r\r", "\ryes\r", "a\r\nb\r\n", "\x1b[200~\r\x1b[201~"])
async def test_a_paste_never_answers(project, model, paste):
    async with driven(project) as ui:
        answer = ask(ui, "rm -r data")
        await ui.sees(ANSWERABLE)
        ui.send_at_once(paste)
        await until(lambda: ui.box.value.endswith("\n"))
        assert not answer.done()
        ui.send(ctrl("o"), DOWN + ENTER)
        assert await answer == Approval("deny")


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        (["1"], Approval("once")),
        (["2"], Approval("session")),
        (["3", ENTER], Approval("always")),
        (["4"], Approval("deny")),
        (["5", "1 is enough" + ENTER], Approval("deny", "1 is enough")),
        (["5", "no", ESC, "1"], Approval("once")),
        (
            [RIGHT, ENTER, BACKSPACE * 2 + "-q)" + ENTER],
            Approval("always", rules=(RULES[0], "Bash(pytest -q)")),
        ),
        ([DOWN, RIGHT, ctrl("u") + ENTER, ENTER], Approval("session", rules=RULES[1:])),
    ],
)
async def test_numbers_answer_and_rules_can_be_edited(project, model, keys, wanted):
    async with driven(project, size=(80, 24)) as ui:
        answer = ask(ui, "make", always_rules=RULES)
        await ui.sees(f"2. Allow {', '.join(RULES)} for this session", ANSWERABLE)
        ui.send(*keys)
        assert await answer == wanted
        await ui.sees("Ask, or type", without="Allow once")
        ui.send("next")
        await ui.holds("next")


@pytest.mark.parametrize(("sent", "held"), [(pasted("1"), "1"), ("1 more thing", "1 more thing"), ("9", "9")])
async def test_a_number_that_is_text_goes_to_the_prompt(project, model, monkeypatch, sent, held):
    monkeypatch.setattr(question, "NUMBER_SECONDS", 300)
    async with driven(project) as ui:
        answer = ask(ui, "rm -r data")
        await ui.sees(ANSWERABLE)
        ui.send_at_once(sent)
        await ui.holds(held)
        await ui.sees("Review · Bash rm -r data", without="Allow once")
        assert not answer.done()


async def test_a_bad_rule_keeps_the_question_and_the_text(project, model):
    model.script(call("Bash", command="touch made"), call("Bash", command="touch more"))
    async with driven(project, size=(80, 24)) as ui:
        ui.submit("go")
        await ui.sees("waiting for approval", ANSWERABLE, without="running")
        ui.send(RIGHT, ctrl("u") + "Bash(touch m*" + ENTER)
        await until(lambda: ui.app.approvals.question.query_one(".problem").display)
        assert not (project / "made").exists()
        ui.send(")" + ENTER)
        await ui.sees("Noted.", without="waiting for approval")
    assert (project / "more").exists()


async def test_the_conversation_can_be_read_and_a_draft_is_kept(project, model):
    model.script(say("".join(f"Line {n}.\n\n" for n in range(12))))
    async with driven(project, size=(80, 24)) as ui:
        ui.submit("go")
        await ui.sees("Line 11.")
        ui.send("a draft")
        answer = ask(ui, "make", always_rules=RULES)
        await ui.sees("Review")
        ui.send(ctrl("o"))
        await ui.sees("Line 11.", ANSWERABLE, without="Line 0.")
        ui.send(PAGE_UP * 3, BACKSPACE, ctrl("s"), ctrl("j"))
        await ui.sees("Line 0.", ANSWERABLE)
        ui.send(TAB, ENTER, "k", TAB, DOWN + ENTER)  # While browsing, Enter folds.
        assert await answer == Approval("session")
        ui.send("!")
        await ui.holds("a draft!")


async def test_a_new_mode_settles_the_question_on_screen(project, model):
    model.script(call("Write", file_path="made", content="x"))
    async with driven(project) as ui:
        ui.submit("go")
        await ui.sees(ANSWERABLE)
        ui.send(SHIFT_TAB)
        await ui.sees("Noted.", "accept-edits", without="Allow once")
    assert (project / "made").exists()


def test_the_clock_of_a_call_stands_still_while_it_waits(monkeypatch):
    now = SimpleNamespace(monotonic=lambda: now.seconds, seconds=0)
    monkeypatch.setattr(calls, "time", now)
    monkeypatch.setattr(transcript, "time", now)
    chat, request = transcript.Transcript(), ApprovalRequest("Bash", "make", call_id="1")
    chat.apply(CallStarted(ToolCall(id="1", name="Bash", arguments={"command": "make"})))
    chat.apply(ApprovalAsked(request))
    now.seconds = 600
    chat.apply(ApprovalClosed(request.id, Approval("once")))
    now.seconds = 604
    assert chat.blocks[0].build(True)[0].facts == "running · 4s"
