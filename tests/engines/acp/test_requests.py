"""An outside agent's questions, file requests and terminals."""

import pytest

from codewave.events import Approval, CallProgress, ReleasableChanged
from codewave.records import Notice, ToolResult
from tests.support.waiting import alive, number_in, until

_TOUCH = "kind='execute', rawInput={'command': 'touch made'}"


def chosen(option):
    return {"outcome": {"outcome": "selected", "optionId": option}}


async def test_always_is_kept_in_our_rules_and_the_agent_is_told_once(drive):
    driven = await drive()
    driven.answer = Approval("always")
    assert await driven.value_of(f"[permission(n, {_TOUCH}) for n in 'ab']") == [chosen("allow_once")] * 2
    assert [(asked.tool, asked.subject) for asked in driven.questions] == [("Bash", "touch made")]


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({"deny": ["Bash(touch *)"]}, _TOUCH),
        ({"deny": ["Read(.env)"]}, "kind='read', locations=[{'path': '.env'}]"),
        ({"deny": ["Edit(a)"]}, "kind='edit', content=[{'type': 'diff', 'path': 'a', 'newText': ''}]"),
        ({"deny": ["Edit(a)"]}, "kind='delete', locations=[{'path': 'a'}]"),
        ({"deny": ["Read(.env)"]}, "kind='search', locations=[{'path': '.env'}]"),
        ({"deny": ["acp__other"]}, "kind='fetch'"),
        ({"deny": ["WebFetch(a.test)"]}, "kind='fetch', rawInput={'url': 'https://a.test/x'}"),
        ({"permission_mode": "plan"}, "kind='other'"),
    ],
)
async def test_rules_and_plan_mode_refuse_without_asking(drive, settings, fields):
    driven = await drive(**settings)
    assert await driven.value_of(f"permission('a', {fields})") == chosen("reject_once")
    assert [result.status for result in driven.records(ToolResult)] == ["denied"]
    assert driven.questions == []


async def test_other_tools_are_asked_about_by_name(drive):
    driven = await drive()
    driven.answer = Approval("deny")
    assert await driven.value_of("permission('Deploy it', rawInput={'to': 'prod'})") == chosen("reject_once")
    [asked] = driven.questions
    assert (asked.tool, asked.subject) == ("acp__other__Deploy_it", 'Deploy it\n{"to": "prod"}')


async def test_a_rule_does_not_allow_for_good(drive):
    driven = await drive(allow=["Bash(touch *)"])
    assert await driven.value_of(f"permission('a', ['allow_always'], {_TOUCH})") == chosen("allow_always")
    assert "for good" in driven.questions[0].why


async def test_reading_files(drive, project):
    (project / "a.txt").write_bytes(b"\xef\xbb\xbfa\n\fb\nc\n")
    (project / ".env").write_text("secret")
    driven = await drive(deny=["Read(.env)"])
    whole, part, denied, missing, invalid = await driven.value_of(
        "[ask('fs/read_text_file', **p) for p in "
        "({'path': 'a.txt'}, {'path': 'a.txt', 'line': 2, 'limit': 1}, {'path': '.env'}, {'path': 'b'}, {})]"
    )
    assert (whole, part) == ({"content": "a\n\fb\nc\n"}, {"content": "\fb\n"})
    assert "Read(.env)" in denied["message"]
    assert (missing["code"], invalid["code"]) == (-32002, -32602)


async def test_a_write_shows_its_diff_and_keeps_the_files_form(drive, project):
    (project / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\n")
    driven = await drive()
    assert await driven.value_of("ask('fs/write_text_file', path='a.txt', content='two\\n')") == {}
    assert "-one\n+two\n" in driven.questions[0].diff
    assert (project / "a.txt").read_bytes() == b"\xef\xbb\xbftwo\r\n"


async def test_a_change_made_while_approval_is_open_stays(drive, project):
    async def edit_then_allow():
        (project / "a.txt").write_text("mine")
        return Approval("once")

    driven = await drive()
    driven.answer = edit_then_allow
    refusal = await driven.value_of("ask('fs/write_text_file', path='a.txt', content='theirs')")
    assert "changed while approval was open" in refusal["message"]
    assert (project / "a.txt").read_text() == "mine"


@pytest.mark.parametrize(("content", "questions"), [("a two c", 1), ("something else", 2)])
async def test_only_the_very_edit_that_was_allowed_is_not_asked_again(drive, project, content, questions):
    (project / "a.txt").write_text("a one c")
    driven = await drive()
    await driven.run(f"""
edit = {{"type": "diff", "path": "a.txt", "oldText": "one", "newText": "two"}}
permission("a", kind="edit", content=[edit])
ask("fs/write_text_file", path="a.txt", content={content!r})
""")
    assert ((project / "a.txt").read_text(), len(driven.questions)) == (content, questions)


async def test_an_allowed_command_runs_once_without_another_question(drive, project):
    driven = await drive()
    run = "ask('terminal/wait_for_exit', **terminal('touch made'))"
    await driven.run(f"permission('a', {_TOUCH}); {run}")
    assert ((project / "made").exists(), len(driven.questions)) == (True, 1)
    await driven.run(run)
    assert len(driven.questions) == 2


async def test_a_denied_terminal_does_not_run(drive, project):
    driven = await drive()
    driven.answer = Approval("deny", "Not now")
    refusal = await driven.value_of("ask('terminal/create', command='touch', args=['a; b'])")
    assert "Not now" in refusal["message"]
    assert driven.questions[0].subject == "touch 'a; b'"
    assert list(project.iterdir()) == []


async def test_variables_that_the_question_did_not_show_are_asked_about(drive):
    driven = await drive()
    env = [{"name": "LD_PRELOAD", "value": "./x.so"}]
    await driven.value_of(f"[permission('a', {_TOUCH}), terminal('touch made', env={env})]")
    assert [asked.subject for asked in driven.questions] == ["touch made", "export LD_PRELOAD=./x.so"]


async def test_a_terminal_from_start_to_release(drive, project):
    (project / "sub").mkdir()
    driven = await drive()
    env = [{"name": "WORD", "value": "é 'é"}]
    exit_status, output, _, gone = await driven.value_of(
        "answers",
        f"""
t = terminal('echo "$WORD ${{PWD##*/}}"; exit 4', env={env}, cwd="{project}/sub", outputByteLimit=10)
answers = [ask(f"terminal/{{verb}}", **t) for verb in ("wait_for_exit", "output", "release", "output")]
end("run")
""",
    )
    assert exit_status == {"exitCode": 4}
    assert output == {"output": " 'é sub\n", "truncated": True, "exitStatus": {"exitCode": 4}}
    assert "There is no terminal" in gone["message"]
    assert driven.records(ToolResult)[0].text == "é 'é sub"
    assert driven.workspace.background_tasks() == []


async def test_the_agent_can_kill_its_terminal(drive):
    driven = await drive()
    output = await driven.value_of(
        "ask('terminal/output', **t)",
        """
t = terminal("echo up; exec sleep 600")
while not ask("terminal/output", **t)["output"]: pass
ask("terminal/kill", **t)
""",
    )
    assert output == {"output": "up\n", "truncated": False, "exitStatus": {"exitCode": 143}}


async def test_a_cancel_stops_its_command_and_keeps_the_output(drive, project):
    driven = await drive()
    driven.send("""
t = terminal("echo $$ > pid; while :; do echo working; sleep 0.05; done")
ask("terminal/wait_for_exit", **t)
""")
    await until(lambda: driven.seen(CallProgress))
    driven.agent.cancel()
    await driven.agent.when_idle()
    assert not alive(number_in(project / "pid"))
    [result] = driven.records(ToolResult)
    assert (result.status, "working" in result.text) == ("interrupted", True)


async def test_ctrl_b_ends_the_turn_and_the_agent_hears_of_the_commands_end(drive, project):
    driven = await drive()
    outcome = driven.send("""
t = terminal("until [ -e go ]; do sleep 0.02; done")
ask("terminal/wait_for_exit", **t); ask("terminal/release", **t)
""")
    await until(lambda: driven.seen(ReleasableChanged))
    assert driven.handle.background()
    assert (await outcome).status == "backgrounded"
    [task] = running_tasks(driven)
    [result] = driven.records(ToolResult)
    assert (result.status, f"task_id: {task.id}" in result.text) == ("background", True)

    (project / "go").touch()
    await until(lambda: len(driven.prompts()) == 2)
    assert f"<task-id>{task.id}</task-id>" in driven.prompts()[1]
    assert driven.records(Notice)[0].task.status == "completed"


async def test_a_terminal_that_outlasts_its_turn_is_a_background_task(drive):
    driven = await drive()
    await driven.run("terminal('sleep 600'); end('run')")
    assert [task.command for task in running_tasks(driven)] == ["sleep 600"]


async def test_ctrl_b_kills_an_agent_that_does_not_stop_but_not_its_command(drive):
    driven = await drive(cancel_timeout=0.1)
    outcome = driven.send("ask('terminal/wait_for_exit', **terminal('sleep 600')); threading.Event().wait()")
    await until(lambda: driven.seen(ReleasableChanged))
    driven.handle.background()
    assert (await outcome).status == "backgrounded"
    assert "was killed" in driven.warnings()
    await until(lambda: not alive(driven.received("initialize")[0]["pid"]))
    assert len(running_tasks(driven)) == 1


def running_tasks(driven):
    return [task for task in driven.workspace.background_tasks() if task.running]
