"""Agents that are slow to cancel, ignore it, die, or never start."""

import asyncio
import os
import subprocess
import sys

import pytest

from codewave import AgentTerminating
from codewave.agent.session import unanswered_calls
from codewave.engines.acp import connection
from codewave.events import TextDelta
from codewave.records import Reply, ToolResult
from tests.support.waiting import alive, number_in, until, wait_until


async def test_a_slow_cancel_settles_first_and_drops_what_follows(drive, project):
    os.mkfifo(project / "gate")
    driven = await drive()
    outcome = driven.send("""
begin("done"); begin("cut"); say("Early."); cancelled.wait()
say("Late."); begin("late"); end("done", "Saved."); end("cut", "half", "failed")
ask("fs/write_text_file", path="late.txt", content="x"); open("gate").read()
""")
    await until(lambda: driven.seen(TextDelta))
    driven.agent.cancel()
    assert outcome.result().status == "cancelled"
    assert driven.received("session/cancel") == []
    [refusal] = await until(lambda: driven.received(None))
    assert refusal["error"]["code"] == -32800
    with pytest.raises(AgentTerminating):
        driven.agent.send("Too soon")
    (project / "gate").write_text("")
    await driven.agent.when_idle()

    assert driven.seen(TextDelta) == [TextDelta("Early.")]
    done, cut = driven.records(ToolResult)
    assert done.text == "The turn was cancelled, but this call had already taken effect.\nSaved."
    assert (cut.status, cut.text.split("\n")[-1]) == ("interrupted", "half")
    assert not (project / "late.txt").exists()
    assert (await driven.run("say('Next.')")).text == "Next."
    assert driven.prompts()[-1] == "#!say('Next.')"


async def test_one_that_keeps_streaming_is_killed_with_its_children_and_started_afresh(drive, project):
    driven = await drive("stubborn", cancel_timeout=0.2)
    driven.send("dig_in(); begin('a'); begin('b')\nwhile True: say('more ')")
    daemon = await until(lambda: number_in(project / "daemon.pid"))
    await until(lambda: driven.seen(TextDelta))
    driven.agent.cancel()
    shown = len(driven.seen(TextDelta))
    await driven.agent.when_idle()
    assert unanswered_calls(driven.agent.session.records) == []
    await until(lambda: "did not stop within 0.2 s, and was killed" in driven.warnings())

    assert (await driven.run("say('Fresh.')")).text == "Fresh."
    assert len(driven.seen(TextDelta)) == shown + 1
    assert "Assistant: more " in driven.prompts()[-1]
    first, second = (message["pid"] for message in driven.received("initialize"))
    await driven.handle.dispose()
    assert not any(map(alive, (first, second, daemon)))


async def test_a_cancel_closes_an_open_question(drive):
    driven = await drive()
    driven.answer = asyncio.Event().wait
    driven.send("permission('Deploy')")
    await until(lambda: driven.questions)
    driven.agent.cancel()
    await driven.agent.when_idle()
    assert driven.received(None)[0]["result"] == {"outcome": {"outcome": "cancelled"}}
    assert driven.warnings() == ""


async def test_a_cancel_ends_a_start_that_hangs(drive):
    driven = await drive("mute")
    driven.send("pass")
    [hello] = await until(lambda: driven.received("initialize"))
    driven.agent.cancel()
    await driven.agent.when_idle()
    await until(lambda: not alive(hello["pid"]))
    assert driven.warnings() == ""


async def test_a_start_has_a_time_limit(drive, monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 0.1)
    assert "did not answer within 0.1 s" in (await (await drive("mute")).run("pass")).reason


async def test_a_crash_is_reported_with_stderr_and_the_next_prompt_works(drive, project):
    driven = await drive()
    outcome = await driven.run("""
terminal("echo $$ > pid; exec sleep 600"); say("Half")
while not os.path.exists("pid") or not os.path.getsize("pid"): pass
print("out of memory", file=sys.stderr, flush=True); os._exit(3)
""")
    assert outcome.status == "failed"
    assert outcome.reason == (
        "The agent other exited with code 3. The next prompt starts it afresh.\n"
        "The end of its stderr:\nout of memory"
    )
    assert not alive(number_in(project / "pid"))
    assert driven.records(Reply)[-1] == Reply(text="Half", interrupted=True)
    assert [result.status for result in driven.records(ToolResult)] == ["interrupted"]
    assert (await driven.run("say('Back.')")).text == "Back."


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("write('x' * 33_000_000)", "sent a message of more than 32 MB"),
        ("stop = 7", "gave an answer to session/prompt that is not valid ACP"),
        ("send(id=2, error='bad'); cancelled.wait()", "sent a message that is not valid ACP"),
        (
            "send(id=2, error={'code': 1, 'message': 'Out of credit'})",
            "The agent other failed: Out of credit.",
        ),
    ],
)
async def test_a_broken_answer_fails_only_its_turn(drive, code, reason):
    driven = await drive()
    assert reason in (await driven.run(code)).reason
    assert (await driven.run("say('Fine.')")).text == "Fine."


async def test_junk_is_reported_once_and_skipped(drive):
    driven = await drive()
    outcome = await driven.run(
        "for junk in ('Welcome!', '[]', '{}', '[' * 99_999): write(junk)\nsay('Fine.')"
    )
    assert outcome.text == "Fine."
    assert driven.warnings() == (
        "The agent other wrote something else than ACP to its stdout: 'Welcome!'. Such lines are skipped."
    )


async def test_a_missing_command(drive):
    outcome = await (await drive(command=["no-such-agent"])).run("pass")
    assert "Cannot start no-such-agent: No such file or directory. Install it" in outcome.reason


async def test_another_protocol_version(drive):
    assert "speaks version 9 of ACP" in (await (await drive("future")).run("pass")).reason


async def test_a_needed_login(drive, project):
    driven = await drive("login")
    reason = (await driven.run("pass")).reason
    assert reason.startswith("The agent other needs a login")
    assert "Run `scripted login`" in reason
    assert reason.endswith("no token found")
    (project / "logged-in").touch()
    assert (await driven.run("say('In.')")).text == "In."


_APP = """
import asyncio, sys
from codewave import Workspace

async def main():
    agents = {"other": {"command": sys.argv[1:], "env": {"QUIRK": "stubborn"}}}
    async with Workspace.open(".", model="acp:other", agents=agents) as workspace:
        code = "#!dig_in(); print(os.getpid(), file=open('agent.pid', 'w'), flush=True); cancelled.wait()"
        await (await workspace.create_agent()).agent.send(code)

asyncio.run(main())
"""


def test_it_does_not_outlive_a_killed_app(project, scripted_command):
    with subprocess.Popen([sys.executable, "-c", _APP, *scripted_command], cwd=project) as app:
        try:
            pids = [wait_until(lambda n=name: number_in(project / n)) for name in ("agent.pid", "daemon.pid")]
        finally:
            app.kill()
    wait_until(lambda: not any(map(alive, pids)))
