import asyncio
import time

import pytest

from codewave.events import Approval, ApprovalRequest
from codewave.tui import approvals
from codewave.tui.dialogs import approval
from tests.support.model_server import call
from tests.support.terminal import DOWN, ENTER, ESC, ctrl
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(approvals, "QUIET_SECONDS", 0.02)
    monkeypatch.setattr(approval, "REACTION_SECONDS", 0.02)


def ask(ui, subject, **details):
    worker = ui.ask(ApprovalRequest("Bash", subject, **details))
    return asyncio.ensure_future(worker.wait())


async def test_once_always_and_deny_with_a_reason_reach_the_core(project, model):
    model.script(*(call("Bash", command=f"touch {name}") for name in ("refused", "once", "always", "always")))
    async with driven(project) as ui:
        ui.submit("go")
        await ui.sees("Allow Bash?", "Always allow Bash(touch", ANSWERABLE)
        ui.send(DOWN * 3 + ENTER + "not that name" + ENTER)
        await ui.sees("touch once", ANSWERABLE)
        ui.send(ENTER)
        await ui.sees("touch always", ANSWERABLE)
        ui.send(DOWN + ENTER)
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
        await until(lambda: ui.app.keyboard.in_dialog or time.monotonic() > quiet)
        assert not ui.app.keyboard.in_dialog
        ui.send(ctrl("o"))
        await ui.sees("[b]reviewer asks: allow Bash?")
        ui.send(ENTER)
        assert await first == Approval("once")
        ui.send(ctrl("c"))
        await ui.sees("Allow Bash?", ANSWERABLE)
        ui.send(DOWN + ENTER)
        assert await second == Approval("deny")


async def test_keys_meant_for_the_prompt_never_answer(project, model, monkeypatch):
    monkeypatch.setattr(approval, "REACTION_SECONDS", 300)
    async with driven(project) as ui:
        answer = ask(ui, "rm -r data")
        await ui.sees("Allow Bash?")
        ui.send(ENTER, "yes 1 a" + ENTER)
        await until(lambda: model.requests)
        assert model.requests[0].fresh == "yes 1 a"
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
        ui.send("\x1b[6~" * 3)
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
        await ui.sees("llow Bash?", "more lines (PageDown)", "say why…", ANSWERABLE, without="THE_END")
        ui.send("\x1b[6~" * 25)
        await ui.sees("THE_END", without="more lines")
        ui.send(ENTER)
        assert await answer == Approval("once")


async def test_characters_that_hide_or_mislead_are_spelled_out(project, model):
    async with driven(project, size=(80, 24)) as ui:
        answer = ask(ui, "ls\u00a0#; rm a\u200b\u202eb\r\nls", diff=HUNK + "-same\n+same\r\n", why="\u200f")
        await ui.sees("ls‹U+00A0›#; rm a‹U+200B›‹U+202E›b␍", "+same␍", "‹U+200F›", ANSWERABLE)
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
