"""The scripted agent sends what the real ones send. `make interop` runs those themselves."""

import json

import pytest

from codewave.events import Approval, CallProgress, CallStarted
from codewave.project.known_agents import known_agent
from codewave.records import ToolResult
from tests.support.waiting import alive, number_in, until

_CODEX_RUNS = """
shown = [{"type": "terminal", "terminalId": "c"}]
begin("c", kind="execute", status="in_progress", content=shown, rawInput={"command": "make"})
permission("c", kind="execute", status="pending", rawInput={"command": "make"})
def prints(data):
    delta = {"terminal_output_delta": {"data": data, "terminal_id": "c"}}
    update("tool_call_update", toolCallId="c", _meta=delta)
"""


async def option_chosen(driven, asking, first="pass"):
    return (await driven.value_of(asking, first))["outcome"]["optionId"]


def settings_sent(driven):
    sent = driven.received("session/set_config_option")
    return [(message["params"]["configId"], message["params"]["value"]) for message in sent]


async def test_geminis_title_is_judged_as_its_command(drive, project):
    (project / "sub").mkdir()
    (project / "sub/key").touch()
    driven = await drive("gemini-cli", permission_mode="bypass", deny=["Bash(touch *)", "Read(sub/key)"])
    in_sub = "content=[{'type': 'content', 'content': text('[in sub] (Looks [in here])')}]"
    assert await option_chosen(driven, "permission('touch x', kind='execute')") == "reject_once"
    assert await option_chosen(driven, f"permission('cat key', kind='execute', {in_sub})") == "reject_once"
    assert await option_chosen(driven, "permission('mkdir x', kind='execute')") == "allow_once"
    assert driven.seen(CallStarted)[-1].call.arguments == {"command": "mkdir x"}


@pytest.mark.parametrize(
    ("rule", "fields"),
    [
        ("Bash(touch *)", "kind='execute'"),
        ("Bash", "kind='execute', rawInput={'script': 'touch x'}, locations=[{'path': '.'}]"),
        ("Edit(a)", "kind='edit'"),
        ("Edit(a)", "kind='delete'"),
        ("Read(a)", "kind='read'"),
        ("WebFetch(a.test)", "kind='fetch', rawInput={'prompt': 'Get https://a.test'}"),
    ],
)
async def test_a_call_that_cannot_be_read_is_not_approved_past_a_deny(drive, rule, fields):
    driven = await drive(permission_mode="bypass", deny=[rule], allow=["acp__other"])
    assert await option_chosen(driven, f"permission('Tidy up', {fields})") == "reject_once"
    assert f"{rule} may deny it" in driven.records(ToolResult)[0].text


@pytest.mark.parametrize(("rules", "questions"), [(["Read(.env)"], 1), (["WebFetch(a.test)"], 0)])
async def test_in_bypass_an_unread_command_asks_only_if_a_file_is_denied(drive, rules, questions):
    driven = await drive(permission_mode="bypass", deny=rules)
    assert await option_chosen(driven, "permission('Tidy up', kind='execute')") == "allow_once"
    assert len(driven.questions) == questions


async def test_gemini_reads_a_new_file_before_it_writes_it(drive, project):
    driven = await drive("gemini-cli")
    assert await driven.value_of("ask('fs/read_text_file', path='new.txt')") == {"content": ""}
    await driven.run("""
permission("w", kind="edit", content=[{"type": "diff", "path": "new.txt", "oldText": "", "newText": "hi"}])
ask("fs/write_text_file", path="new.txt", content="hi")
""")
    assert ((project / "new.txt").read_text(), len(driven.questions)) == ("hi", 1)


async def test_geminis_word_on_its_mode_is_no_message(drive):
    driven = await drive("gemini-cli")
    assert (await driven.run("say('[MODE_UPDATE] yolo'); say('Hi.')")).text == "Hi."
    await driven.run("pass")
    assert [m["params"]["modeId"] for m in driven.received("session/set_mode")] == ["default"]


async def test_opencode_plans_by_a_config_option(drive):
    driven = await drive("OpenCode", permission_mode="plan")
    await driven.run("update('config_option_update', configOptions=[option('mode', 'build', 'plan')])")
    await driven.run("pass")
    await driven.run("pass")
    driven.handle.set_mode("default")
    await driven.run("pass")
    assert settings_sent(driven) == [("mode", "plan"), ("mode", "plan"), ("mode", "build")]
    assert driven.warnings() == ""


async def test_opencode_is_started_so_that_it_asks(drive, scripted_command):
    driven = await drive(command=[*scripted_command, "opencode-ai@latest"])
    assert json.loads(await driven.value_of("os.environ['OPENCODE_PERMISSION']"))["bash"] == "ask"
    assert known_agent(["/opt/bin/opencode", "acp"]).name == "opencode"
    assert known_agent(scripted_command) is None


@pytest.mark.parametrize(("program", "warnings"), [("claude-agent-acp", 1), ("unknown", 1), ("opencode", 0)])
async def test_read_rules_that_may_not_hold_are_named_once(drive, scripted_command, program, warnings):
    driven = await drive(command=[*scripted_command, program], deny=["Read(key.txt)", "Bash(rm *)"])
    await driven.run("pass")
    await driven.run("pass")
    assert driven.warnings().count("your deny of Read(key.txt) may not hold") == warnings


async def test_opencode_names_its_command_later_and_its_folder_only_once(drive):
    driven = await drive("OpenCode")
    await driven.run("""
begin("bash", kind="execute", status="pending", locations=[{"path": "."}], rawInput={"cwd": "."})
given = {"command": "make", "workdir": "sub"}
update("tool_call_update", toolCallId="bash", status="in_progress", rawInput=given)
permission("bash", kind="execute", status="pending", locations=[], rawInput={"command": "make"})
end("bash")
""")
    assert [started.call.subject for started in driven.seen(CallStarted)] == ["make"]
    assert "It runs in sub." in driven.questions[0].why


async def test_codex_is_put_in_the_mode_that_asks(drive):
    driven = await drive("codex-acp")
    for mode in ("default", "plan", "bypass"):
        driven.handle.set_mode(mode)
        await driven.run("pass")
    assert [m["params"]["modeId"] for m in driven.received("session/set_mode")] == ["read-only"]
    assert settings_sent(driven) == [("collaboration_mode", "plan"), ("collaboration_mode", "default")]


async def test_codexs_output_is_shown_and_bounded(drive):
    driven = await drive("codex-acp")
    await driven.run(_CODEX_RUNS + r"prints('\x1b[1mone\x1b[0m\nt'); prints('wo\n'); end('c')")
    await driven.run(_CODEX_RUNS + "for _ in range(9): prints('x' * 9999)\nprints('last'); end('c')")
    short, long = (result.text for result in driven.records(ToolResult))
    assert (driven.seen(CallProgress)[0].text, short) == ("one\nt", "one\ntwo")
    assert long.startswith("[The start is left out.]\nxx") and long.endswith("xlast") and len(long) < 30_000


async def test_escape_ends_a_command_that_codex_leaves_running(drive, project):
    driven = await drive("codex-acp")
    driven.send(
        _CODEX_RUNS + "subprocess.Popen('echo $$ > pid; exec sleep 600', shell=True); cancelled.wait()"
    )
    command = await until(lambda: number_in(project / "pid"))
    driven.agent.cancel()
    await driven.agent.when_idle()
    assert not alive(command)
    assert "left a command running, so it was stopped" in driven.warnings()
    assert (await driven.run("say('Back.')")).text == "Back."


async def test_a_command_that_the_agent_kills_is_interrupted_and_the_agent_stays(drive):
    driven = await drive("codex-acp")
    driven.send(_CODEX_RUNS + "prints('half'); cancelled.wait(); end('c')")
    await until(lambda: driven.seen(CallProgress))
    driven.agent.cancel()
    await driven.agent.when_idle()
    assert ([result.status for result in driven.records(ToolResult)], driven.warnings()) == (
        ["interrupted"],
        "",
    )


async def test_a_command_that_outlasts_the_turn_is_said_to_be_running(drive):
    driven = await drive("codex-acp")
    await driven.run(_CODEX_RUNS)
    [result] = driven.records(ToolResult)
    assert result.status == "background" and "left it running" in result.text


async def test_codex_ends_its_turn_at_a_no(drive):
    driven = await drive("codex-acp")
    driven.answer = Approval("deny")
    assert (await driven.run(_CODEX_RUNS + "stop = 'cancelled'")).status == "completed"


@pytest.mark.parametrize(("limit", "flag"), [("max_cost", "--max-cost"), ("max_turns", "--max-turns")])
async def test_a_limit_that_cannot_be_held_is_refused(drive, limit, flag):
    driven = await drive(**{limit: 1})
    outcome = await driven.run("pass")
    assert outcome.status == "failed" and f"{flag} cannot be enforced" in outcome.reason
    assert driven.received("initialize") == []
