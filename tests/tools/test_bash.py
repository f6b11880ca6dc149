import asyncio
from pathlib import Path

import pytest

from codewave import events
from codewave.records import ToolResult, UserCommand
from codewave.tasks.keeper.files import TAIL_BYTES
from tests.support.agents import field, notices_in, pid_of, waits_for
from tests.support.model_server import call, calls, say
from tests.support.repositories import git
from tests.support.waiting import alive, until


async def result_of(talk, model, reply):
    model.script(reply)
    await talk.agent.send("go")
    return model.requests[-1].results[-1]


async def test_a_command_gives_its_output_and_code_and_leaves_no_trace(start, model):
    talk = await start()
    text = await result_of(talk, model, call("Bash", command="echo out; exit 3"))
    assert text == "out\nExit code 3"
    assert (talk.tasks, talk.seen(events.Noticed), talk.seen(events.TaskChanged)) == ([], [], [])
    assert list((talk.agent.session.path.parent / "tasks").iterdir()) == []


@pytest.mark.parametrize("size", [TAIL_BYTES - 1, TAIL_BYTES, TAIL_BYTES + 1])
@pytest.mark.parametrize("letter", ["a", "é"])
async def test_output_around_the_size_of_a_keepers_tail_comes_whole(start, model, project, size, letter):
    width = len(letter.encode())
    text = "<" * (size % width + width) + letter * (size // width - 1)
    (project / "text").write_text(text, encoding="utf-8")
    assert await result_of(await start(), model, call("Bash", command="cat text")) == text


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (call("Bash"), "command: Field required"),
        (call("Bash", command="ls", timeout="soon"), "timeout"),
        (call("Bash", command=["ls"]), "Bad arguments"),
        (call("Bash", command=" "), "empty"),
        (calls(("Bash", '{"command": ')), "JSON"),
        (call("Shell", command="ls"), "There is no tool 'Shell'"),
        (call("Read", file_path="missing"), "missing"),
    ],
)
async def test_a_bad_call_is_an_error_result_and_the_turn_goes_on(start, model, reply, words):
    talk = await start()
    assert words in await result_of(talk, model, reply)
    assert talk.records(ToolResult)[0].status == "error"
    assert talk.seen(events.TurnEnded)[0].outcome == events.Outcome("completed", "Noted.")


async def test_loosely_typed_arguments_run(start, model):
    reply = call("Bash", command="sleep 300", timeout="5000", run_in_background="true", description=None)
    assert "task_id: " in await result_of(await start(), model, reply)


async def test_a_background_task_has_a_live_log_and_ignores_timeouts(start, model, project):
    talk = await start(permission_mode="default", allow=["Bash"], tasks={"timeout": 0.001})
    command = f"sleep 0; echo one; {waits_for('go', 'echo two')}"
    text = await result_of(talk, model, call("Bash", command=command, run_in_background=True, timeout=1))
    log = Path(field(text, "output_path"))
    await until(lambda: log.read_text() == "one\n")
    assert log.is_absolute()
    assert await result_of(talk, model, call("Read", file_path=str(log))) == "1\tone"
    (project / "go").touch()
    await talk.handle.when_finished()
    assert (talk.tasks[0].id, talk.tasks[0].status) == (field(text, "task_id"), "completed")
    assert log.read_text() == "one\ntwo\n"


@pytest.mark.parametrize(("settings", "given"), [({"tasks": {"timeout": 0.05}}, {}), ({}, {"timeout": 50})])
async def test_a_timeout_moves_the_command_to_the_background(start, model, project, settings, given):
    talk = await start(**settings)
    text = await result_of(talk, model, call("Bash", command=waits_for("go"), **given))
    assert "timeout" in text and Path(field(text, "output_path")).exists()
    assert alive(await pid_of(project, "go"))
    (project / "go").touch()
    await talk.handle.when_finished()
    assert [n["task-id"] for n in notices_in(model.requests[-1].said("user"))] == [field(text, "task_id")]


@pytest.mark.parametrize(
    ("command", "moves"), [("sleep 300", 0), ("  sleep 300; ls", 0), ("true; sleep 300", 1)]
)
async def test_only_a_command_that_begins_with_sleep_is_stopped_at_its_timeout(start, model, command, moves):
    talk = await start()
    text = await result_of(talk, model, call("Bash", command=command, timeout=50))
    assert (len(talk.tasks), "was stopped" in text) == (moves, not moves)


async def test_ctrl_b_ends_the_turn_and_spares_the_process(start, model, project):
    talk = await start()
    assert talk.handle.background() is False
    first, second = f"echo early; {waits_for('go', 'echo late')}", "touch never"
    model.script(calls(("Bash", {"command": first}), ("Bash", {"command": second})))
    outcome = talk.agent.send("go")
    pid = await pid_of(project, "go")
    await until(lambda: talk.seen(events.CallProgress))
    assert talk.handle.background() is True
    assert talk.events[-1] == events.ReleasableChanged(False)
    assert (await outcome).status == "backgrounded"
    await talk.agent.when_idle()
    moved, skipped = talk.records(ToolResult)
    assert (len(model.requests), moved.status, skipped.status) == (1, "background", "skipped")
    assert "Output so far:\nearly" in moved.text and alive(pid)
    (project / "go").touch()
    await talk.handle.when_finished()
    assert Path(field(moved.text, "output_path")).read_text() == "early\nlate\n"
    assert len(notices_in(model.requests[-1].said("user"))) == 1
    assert not (project / "never").exists()


async def test_children_left_running_are_named_and_not_waited_for(start, model):
    talk = await start()
    text = await result_of(talk, model, call("Bash", command="sleep 300 & echo started"))
    assert text.startswith("started\n") and field(text, "task_id") == talk.tasks[0].id
    await talk.handle.when_finished()
    await talk.conversation.tasks.stop(talk.tasks[0].id)
    assert (talk.seen(events.Noticed), talk.agent.status) == ([], "idle")


async def test_long_output_is_bounded_and_points_to_the_log(start, model):
    text = await result_of(await start(), model, call("Bash", command="seq 200000"))
    assert len(text) < 31_000 and text.startswith("1\n2\n") and text.endswith("\n200000")
    log = Path(text.partition("the log is ")[2].split()[0])
    assert len(log.read_text().split()) == 200_000


async def test_output_reads_cleanly(start, model):
    command = r"printf '\033[31mred\033[0m \377\n10%%\r50%%\r100%%\r\nab\bc\033]0;title\a\n'"
    output, _, note = (await result_of(await start(), model, call("Bash", command=command))).rpartition("\n")
    assert output == "red \ufffd\n100%\nac" and "not all UTF-8" in note


async def test_a_command_asks_first_and_a_refusal_runs_nothing(start, model, project):
    asked = []

    async def refuse(request):
        asked.append(request.subject)
        return events.Approval("deny", "not now")

    talk = await start(permission_mode="default", approve=refuse)
    assert "not now" in await result_of(talk, model, call("Bash", command="touch made"))
    assert (asked, (project / "made").exists()) == (["touch made"], False)


async def test_the_persons_command_starts_no_turn_and_goes_with_the_next(start, model, project):
    talk = await start(tasks={"timeout": 0.001})
    running = asyncio.create_task(
        talk.conversation.run_command(f"echo live; {waits_for('go', 'cd /; exit 4')}")
    )
    await until(lambda: any(event.output == "live\n" for event in talk.seen(events.CommandProgress)))
    assert talk.handle.background() is False
    (project / "go").touch()
    await running
    assert (talk.agent.status, model.requests, talk.tasks) == ("idle", [], [])
    assert await result_of(talk, model, call("Bash", command="pwd", timeout=30_000)) == "/"
    assert "live\n[exit code 4]" in model.requests[0].fresh


async def test_the_persons_command_can_be_stopped(start, project):
    talk = await start()
    running = asyncio.create_task(talk.conversation.run_command(waits_for("go")))
    pid = await pid_of(project, "go")
    assert talk.conversation.cancel()
    await running
    assert not alive(pid) and talk.records(UserCommand)[0].task.status == "killed"


async def test_init_prepares_each_shell_without_undoing_what_carried_over(start, model):
    talk = await start(shell={"init": 'export A=1 B=1 PATH="/x:$PATH"; cd /; f() { echo "$A $B $PWD"; }'})
    await result_of(talk, model, call("Bash", command="export B=2; cd /usr"))
    assert (
        await result_of(talk, model, call("Bash", command="f; echo $PATH | grep -o /x: | wc -l"))
        == "1 2 /usr\n1"
    )


async def test_the_key_reaches_no_command_and_nothing_stored(start, model, project, home, monkeypatch):
    key = "scripted-key-0123456789"
    monkeypatch.setenv("A_COPY", key)
    (project / ".env").write_text(f"KEY={key}\n")
    talk = await start()
    assert "scripted-key" not in await result_of(
        talk, model, call("Bash", command="env | rev | rev | tr -d 0")
    )
    model.script(
        calls(
            ("Read", {"file_path": ".env"}),
            (
                "Bash",
                {"command": f"cat .env; printf {key[:9]}; echo {key[9:]} # {key}", "run_in_background": True},
            ),
        ),
        say("ok"),
    )
    talk.agent.send(f"my key is {key}")
    await talk.handle.when_finished()
    await talk.conversation.run_command(f"echo {key}")
    assert Path(talk.tasks[0].output_path).read_text() == "KEY=[redacted key]\n[redacted key]\n"
    assert [path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []
    (store,) = home.glob("projects/*/snapshots/*/git")
    assert key not in git(store, "cat-file", "--batch", "--batch-all-objects")
    assert key not in str(model.requests[-1].body)


async def test_a_file_is_not_overwritten_with_the_mark_that_hides_its_key(start, model, project):
    (project / ".env").write_text(content := "KEY=scripted-key-0123456789\n")
    reply = call("Write", file_path=".env", content="KEY=[redacted key]\nMORE=1\n")
    assert "Use Edit" in await result_of(await start(), model, reply)
    assert (project / ".env").read_text() == content
