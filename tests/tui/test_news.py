"""Toasts, calls for attention, and the status bar."""

import subprocess

import pytest

from codewave.events import ApprovalRequest
from codewave.tui.toasts import MAX_AT_ONCE
from tests.support.model_server import calls, say
from tests.support.terminal import FOCUS_LOST
from tests.support.waiting import until
from tests.tui.driven import driven

POINTER_SHAPE = "\x1b]22;"
NOTIFICATION = "\x1b]9;CodeWave: Approval needed: Bash echo ␇\x1b\\"


async def test_a_burst_of_notices_gives_a_few_toasts_and_every_chat_line(project, model):
    model.script(calls(*[("Bash", {"command": "true", "run_in_background": True})] * (MAX_AT_ONCE + 3)))
    async with driven(project, permission_mode="bypass") as ui:
        ui.app.NOTIFICATION_TIMEOUT = 300
        ui.submit("go")
        await ui.sees("News of 3 more in /tasks.")
        await until(lambda: len(ui.app.screen.query("Toast.-information")) == MAX_AT_ONCE)
        await until(lambda: ui.app.chat.to_markdown().count("Completed") == MAX_AT_ONCE + 3)


@pytest.mark.parametrize(
    ("attention", "focused", "signals"),
    [
        ("notification", False, [NOTIFICATION, "bell"]),
        ("notification", True, []),
        ("bell", False, ["bell"]),
        ("off", False, []),
    ],
)
async def test_an_unfocused_terminal_is_signalled(project, model, attention, focused, signals):
    written = []
    async with driven(project, attention=attention) as ui:
        ui.app._driver.write, ui.app.bell = written.append, lambda: written.append("bell")
        if not focused:
            ui.send(FOCUS_LOST)
            await until(lambda: not ui.app.app_focus)
        ui.ask(ApprovalRequest("Bash", "echo \a"))
        await ui.sees("Allow Bash?")
    assert [text for text in written if not text.startswith(POINTER_SHAPE)] == signals


async def test_the_status_bar_shows_model_mode_context_cost_and_branch(project, model, monkeypatch):
    subprocess.run(["git", "init", "-qb", "fix-cart"], cwd=project, check=True)
    monkeypatch.delenv("CODEWAVE_BASE_URL")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    model.script(say("Done.", usage=(100_000, 0)))
    async with driven(project) as ui:
        ui.submit("/model openai:gpt-4o")
        ui.submit("hello")
        await ui.sees("default · openai:gpt-4o · 100.0k context (78%) · $0.25 · fix-cart")
