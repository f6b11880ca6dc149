import os
import sys
import urllib.request
from pathlib import Path

import pytest

from codewave import events
from codewave.records import Notice, ToolResult
from tests.support.agents import field, notices_in, pid_of, waits_for
from tests.support.model_server import call, calls
from tests.support.waiting import alive, until


@pytest.fixture
async def talk(start):
    return await start()


@pytest.fixture
def use(talk, model):
    async def use(tool, **arguments):
        await talk.agent.when_idle()
        model.script(call(tool, **arguments))
        await talk.agent.send("go")
        return talk.records(ToolResult)[-1].text

    return use


@pytest.fixture
def launch(use):
    async def launch(command, **options):
        return field(await use("Bash", command=command, run_in_background=True, **options), "task_id")

    return launch


async def test_a_wait_that_times_out_gives_the_last_lines(use, launch, project):
    task = await launch(f"seq 500; {waits_for('go')}")
    await pid_of(project, "go")
    text = await use("TaskOutput", task_id=task, block=True, timeout=30)
    assert "still running" in text and field(text, "status") == "running"
    assert text.endswith("\n500") and "\n400\n" not in text


async def test_several_readers_all_get_the_end_and_it_starts_no_turn(talk, model, launch, project):
    task = await launch(waits_for("go", "echo done; exit 2"))
    model.script(calls(*[("TaskOutput", {"task_id": task, "block": True})] * 3))
    talk.agent.send("wait")
    await talk.attached()
    (project / "go").touch()
    await talk.handle.when_finished()
    for text in model.requests[-1].results[-3:]:
        assert (field(text, "status"), field(text, "exit_code"), text[-4:]) == ("failed", "2", "done")
    assert len(model.requests) == 4 and len(talk.seen(events.Noticed)) == 1
    await talk.agent.send("anything new?")
    assert notices_in(model.requests[-1].said("user")) == []
    assert [notice.already_heard for notice in talk.records(Notice)] == [True]


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: (os.unlink(path), os.mkfifo(path))])
async def test_without_its_log_a_task_gives_the_tails_in_memory(talk, use, launch, project, spoil):
    task = await launch(f"echo out; echo err >&2; {waits_for('go')}")
    log = Path(talk.tasks[0].output_path)
    await until(lambda: len(log.read_text()) == 8)
    spoil(log)
    for _ in ("running", "ended"):
        assert (await use("TaskOutput", task_id=task)).endswith("out\nerr")
        assert "A line matched: err" in await use("TaskOutput", task_id=task, until="^err")
        output = await talk.conversation.tasks.output(task)
        assert (output.stdout, output.stderr) == ("out\n", "err\n")
        (project / "go").touch()
        await talk.handle.when_finished()


async def test_a_stop_confirms_once_the_process_is_gone_and_starts_no_turn(talk, model, use, launch, project):
    task = await launch(waits_for("go"))
    pid = await pid_of(project, "go")
    assert field(await use("TaskStop", task_id=task), "status") == "killed"
    assert not alive(pid)
    assert "already finished" in await use("TaskStop", task_id=task)
    assert len(model.requests) == 6 and notices_in(model.requests[-1].said("user")) == []


@pytest.mark.parametrize("tool", ["TaskOutput", "TaskStop", "TaskInput"])
async def test_an_unknown_id_names_those_that_exist(use, launch, tool):
    task = await launch("sleep 300")
    text = await use(tool, task_id="../nope", **({"text": "x"} if tool == "TaskInput" else {}))
    assert "not found" in text and task in text


@pytest.mark.parametrize("key", ["esc", "ctrl-b"])
@pytest.mark.parametrize("wait", [{"block": True}, {"until": "never"}])
async def test_a_wait_yields_to_the_person_and_spares_the_task(talk, model, launch, key, wait):
    task = await launch("sleep 300")
    model.script(call("TaskOutput", task_id=task, timeout=600_000, **wait))
    outcome = talk.agent.send("wait")
    await talk.attached()
    talk.agent.cancel() if key == "esc" else talk.handle.background()
    await talk.agent.when_idle()
    assert outcome.result().status == ("cancelled" if key == "esc" else "backgrounded")
    assert talk.tasks[0].running and len(model.requests) == 3


async def test_a_server_is_awaited_seen_by_its_port_and_stopped(talk, use, launch):
    task = await launch(f"{sys.executable} -m http.server 0 --bind 127.0.0.1", service=True)
    text = await use("TaskOutput", task_id=task, until=r"port \d+")
    port = field(text, "ports")
    assert f"A line matched: Serving HTTP on 127.0.0.1 port {port}" in text
    with urllib.request.urlopen(f"http://127.0.0.1:{port}") as response:
        assert response.status == 200
    [listed] = await talk.conversation.tasks.measured()
    assert listed.ports == (int(port),) and listed.memory_bytes > 1e6 and listed.cpu_percent is not None
    await talk.handle.when_finished()
    assert "ports" not in await use("TaskStop", task_id=task)


async def test_a_service_that_dies_is_a_notice(talk, model, launch, project):
    await launch(waits_for("go", "exit 1"), service=True)
    (project / "go").touch()
    await talk.noticed()
    await talk.agent.when_idle()
    assert notices_in(model.requests[-1].fresh)[0]["status"] == "failed"


async def test_until_says_which_came_first(talk, use, launch, project):
    task = await launch(f"printf 'be\\033[1mfo\\033[0mre\\n'; {waits_for('go', 'printf last')}")
    assert "A line matched: before" in await use("TaskOutput", task_id=task, until="^before$")
    assert "timed out" in await use("TaskOutput", task_id=task, until="after", timeout=20)
    assert "not a valid regular expression" in await use("TaskOutput", task_id=task, until="(")
    (project / "go").touch()
    await talk.noticed()
    assert "ended, and no line matched" in await use("TaskOutput", task_id=task, until="after")
    assert "A line matched: last" in await use("TaskOutput", task_id=task, until="last")


async def test_notify_on_gives_one_notice_and_then_the_end_gives_another(talk, model, launch, project):
    pieces = waits_for("a", r"printf 'Re\033[3'") + "; " + waits_for("b", r"printf '2mady on 80'")
    await launch(f"{pieces}; {waits_for('c', 'echo; echo Ready again')}", notify_on="^Ready")
    (project / "a").touch()
    await pid_of(project, "b")
    (project / "b").touch()
    await talk.noticed()
    await talk.agent.when_idle()
    (project / "c").touch()
    await talk.handle.when_finished()
    match, end = notices_in(model.requests[-1].said("user"))
    assert (match["status"], end["status"]) == ("running", "completed")
    assert match["summary"].endswith("\nReady on 80")


async def test_a_bad_pattern_is_refused_before_the_command_starts(talk, use):
    assert "notify_on is not a valid" in await use("Bash", command="true", notify_on="[")
    assert talk.tasks == []


@pytest.mark.parametrize(("slow_lines", "event"), [(1, "matched"), (5, "unwatched")])
async def test_a_pattern_that_backtracks_for_ever_loses_no_output(talk, use, launch, slow_lines, event):
    pattern = "^(a|a|aa)+$"
    task = await launch(f"yes {'a' * 80}b | head -{slow_lines}; echo aaa", notify_on=pattern)
    await talk.handle.when_finished()
    assert [notice.event for notice in talk.records(Notice)] == [event, "ended"]
    assert len(Path(talk.tasks[0].output_path).read_text().split()) == slow_lines + 1
    text = await use("TaskOutput", task_id=task, until=pattern)
    assert ("A line matched: aaa" if slow_lines == 1 else "takes too long") in text


async def test_a_repl_is_driven_by_task_input(talk, model, use, launch):
    task = await launch(f"{sys.executable} -q", interactive=True)
    await talk.noticed()
    await talk.agent.when_idle()
    assert talk.tasks[0].waiting_for == "input"
    assert "waiting for input" in notices_in(model.requests[-1].fresh)[0]["summary"]
    assert (await use("TaskInput", task_id=task, text="6 * 7")).endswith("output:\n6 * 7\n42\n>>> ")
    assert "True" in await use("TaskInput", task_id=task, text="import sys; sys.stdin.isatty()\n")
    assert field(await use("TaskInput", task_id=task, text="\x04"), "status") == "completed"
    assert "already finished" in await use("TaskInput", task_id=task, text="1")
    assert len(notices_in(model.requests[-1].said("user"))) == 1


async def test_task_input_is_judged_like_a_command(start, model, project):
    talk = await start(permission_mode="default", allow=["Bash(cat)"])
    model.script(call("Bash", command="cat", interactive=True))
    await talk.agent.send("go")
    model.script(call("TaskInput", task_id=talk.tasks[0].id, text="touch made"))
    await talk.agent.when_idle()
    await talk.agent.send("go")
    assert [denied.subject for denied in talk.seen(events.CallDenied)] == ["touch made"]
    assert not (project / "made").exists()


async def test_a_task_without_a_terminal_takes_no_input(use, launch):
    assert "interactive: true" in await use("TaskInput", task_id=await launch("sleep 300"), text="x")


async def test_a_wait_on_a_flood_still_ends_at_its_timeout(start, model):
    talk = await start(tasks={"log_limit_mb": 0.5})
    model.script(call("Bash", command="yes building", run_in_background=True))
    await talk.agent.send("go")
    model.script(call("TaskOutput", task_id=talk.tasks[0].id, until="READY", timeout=50))
    await talk.agent.send("wait")
    assert "timed out" in model.requests[-1].results[-1]


async def test_an_answered_password_prompt_does_not_count_again(talk, use, launch):
    task = await launch("read -sp 'Password: ' x; sleep 0.5; echo welcome", interactive=True)
    await use("TaskOutput", task_id=task, until="Password")
    text = await use("TaskInput", task_id=task, text="secret")
    assert "waiting_for" not in text and "secret" not in text
    assert "welcome" in await use("TaskOutput", task_id=task, block=True)


async def test_a_pause_on_a_line_that_looks_like_a_prompt_is_waited_out(talk, launch):
    await launch("printf 'Compiling:'; sleep 1.3", interactive=True)
    await talk.handle.when_finished()
    assert [(notice.event, notice.task.status) for notice in talk.records(Notice)] == [("ended", "completed")]


async def test_a_long_line_of_input_arrives_whole(use, launch):
    task = await launch('stty -echo; echo ready; read x; echo "got ${#x}"', interactive=True)
    await use("TaskOutput", task_id=task, until="ready")
    await use("TaskInput", task_id=task, text="x" * 6000)
    assert "got 6000" in await use("TaskOutput", task_id=task, block=True)


async def test_what_a_background_command_left_running_is_named_and_stopped_with_it(
    talk, use, launch, project
):
    task = await launch("sleep 300 & echo $! > left.pid")
    assert f"became task {(await until(lambda: talk.tasks[1:]))[0].id}" in await use(
        "TaskOutput", task_id=task
    )
    assert "left running was stopped" in await use("TaskStop", task_id=task)
    assert not alive(await pid_of(project, "left"))


async def test_a_pattern_too_large_to_compile_is_refused(use, launch):
    assert "multiply" in await use("TaskOutput", task_id=await launch("sleep 300"), until="(a{1500}){1500}")


async def test_output_that_is_cut_to_its_last_lines_says_so(use, launch):
    for count in (100, 101):
        text = await use("TaskOutput", task_id=await launch(f"seq {count}"), block=True)
        assert ("earlier output is left out" in text) == (count > 100)
