"""The plug-in, driven by mouse and keys against the real `codewave`."""

import json
import os
import re
import shlex
import threading

import pytest

from codewave.acp_server.task_schema import task_schema
from codewave.host.server import ServedWorkspace
from codewave.records import BackgroundTask, now_ms
from codewave.tasks.scope import ShellCommand
from tests.support.agents import opened, waits_for
from tests.support.model_server import call, say
from tests.support.terminal import PROGRAM
from tests.support.waiting import alive, until

MARKUP = "<html><b>bold</b> & <img src=x>"


@pytest.fixture
async def talk(project, model):
    model.policy = lambda _request: say("Noted.")
    async with opened(project, kind=ServedWorkspace) as talking:
        yield talking


async def start(talk, text, **options):
    task = talk.conversation.scope.start_command(ShellCommand(text, background=True, **options))
    await task.started()
    return task


def statuses(view):
    return {row[0]: row[2] for row in view["Tasks"]}


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


async def choose(ide, task_id):
    await ide.sees(lambda view: task_id in statuses(view))
    await ide.do("click", task_id)
    await ide.sees(lambda view: view["Facts"].startswith(task_id))


async def test_tasks_are_listed_shown_stopped_and_announced(open_ide, talk, project):
    ide = await open_ide()
    await ide.do("action")
    await ide.sees(lambda view: view["Message"].startswith("No background tasks"))
    await ide.picture("empty")

    server = await start(talk, "echo serving; sleep 300", description="Serve the site")
    passing = await start(talk, waits_for("pass"), description=MARKUP)
    failing = await start(talk, waits_for("fail", "seq 500; echo 'no such café' >&2; exit 3"))
    view = await ide.sees(lambda view: list(statuses(view).values()) == ["running"] * 3)
    assert [row[:4] for row in view["Tasks"]] == [
        [failing.id, "shell", "running", failing.state.command],
        [passing.id, "shell", "running", MARKUP],
        [server.id, "shell", "running", "Serve the site"],
    ]
    assert re.fullmatch(r"\d+s", view["Tasks"][0][4])
    await ide.sees(lambda later: later["Tasks"][0][4] != view["Tasks"][0][4])

    await choose(ide, server.id)
    await ide.sees(lambda view: view["stdout"].strip() == "serving")
    for count, name in enumerate(("pass", "fail"), 1):
        (project / name).touch()
        await ide.sees(lambda view, count=count: len(view["notifications"]) == count)
    await ide.picture("running")
    await ide.do("click", "Stop")
    view = await ide.sees(lambda view: statuses(view)[server.id] == "killed")
    assert (server.state.stopped_by, view["Stop"]) == ("user", False)
    assert statuses(view) == {server.id: "killed", passing.id: "completed", failing.id: "failed"}
    green, red, yellow = view["notifications"]
    escaped = "&lt;html&gt;&lt;b&gt;bold&lt;/b&gt; &amp; &lt;img src=x&gt;"
    assert green == ["INFORMATION", "GREEN", f"Task {passing.id} completed, exit code 0", escaped]
    assert red[:3] == ["ERROR", "RED", f"Task {failing.id} failed, exit code 3"]
    assert yellow[:2] == ["WARNING", "YELLOW"] and f"{server.id} killed" in yellow[2]

    await choose(ide, failing.id)
    view = await ide.sees(lambda view: view["stderr"].strip() == "no such café")
    assert view["stdout"].split()[-1] == "500" and "exit code 3" in view["Facts"]
    assert view["Log"] == failing.state.output_path
    await ide.picture("failed")
    await ide.do("click", "Open log")
    await ide.sees(lambda view: view["opened"] == [failing.state.output_path])
    os.unlink(failing.state.output_path)
    await ide.do("click", "Open log")
    await ide.sees(lambda view: "no longer exists" in view["Facts"])


async def test_a_detail_refreshes_until_its_task_ends(open_ide, talk, project, tmp_path):
    calls = tmp_path / "calls"
    spy = script(tmp_path / "bin" / "codewave", f'echo "$2" >> {calls}; exec {PROGRAM} "$@"')
    clock = await start(talk, "sleep 300")
    task = await start(talk, f"echo one; {waits_for('two', 'echo two')}; {waits_for('end', 'echo last')}")
    ide = await open_ide(f"{spy.parent}:/usr/bin:/bin")
    await ide.do("action")
    await choose(ide, task.id)
    await ide.sees(lambda view: view["stdout"].split() == ["one"])
    (project / "two").touch()
    await ide.sees(lambda view: view["stdout"].split() == ["one", "two"])
    (project / "end").touch()
    await ide.sees(lambda view: view["stdout"].split()[-1] == "last" and "completed" in view["Facts"])

    async def seconds_pass(count):
        for _ in range(count):
            shown = (await ide.do("look"))["Tasks"][0][4]
            await ide.sees(lambda view, shown=shown: view["Tasks"][0][4] != shown)

    await seconds_pass(2)
    asked = calls.read_text()
    os.utime(task.state.output_path)  # This would make a running task's detail refresh.
    await seconds_pass(3)
    assert calls.read_text() == asked
    assert (await ide.do("look"))["stdout"].split() == ["one", "two", "last"]

    await ide.do("press", "UP")
    await ide.do("press", "ENTER")
    await ide.sees(lambda view: view["opened"] == [clock.state.output_path])
    await ide.do("press", "DELETE")
    await ide.sees(lambda view: statuses(view)[clock.id] == "killed")


async def test_a_subagents_detail_follows_its_log(open_ide, talk, model):
    step, answer = threading.Event(), threading.Event()
    model.script(call("Agent", description="Look around", prompt="ponder", run_in_background=True))

    def reply(request):
        if "delegate" in json.dumps(request.body):
            return say("Noted.")
        return (
            say("All is well.").held(answer)
            if request.results
            else call("Bash", command="echo hi").held(step)
        )

    model.policy = reply
    await talk.agent.send("delegate")
    [task] = talk.tasks
    ide = await open_ide()
    await ide.do("action")
    await choose(ide, task.id)
    step.set()
    view = await ide.sees(lambda view: "Bash echo hi" in view["output"])
    assert view["Tasks"][0][1:4] == ["subagent", "running", "Look around"]
    answer.set()
    await ide.sees(lambda view: "All is well." in view["output"] and "completed" in view["Facts"])
    await ide.picture("subagent")


async def test_ends_are_announced_before_the_window_opens_and_closing_ends_the_child(open_ide, talk, project):
    await (await start(talk, "echo old news")).ended()
    ide = await open_ide()
    [child] = await until(ide.children)
    # Whether or not the first list has come by then, one of these ends after it.
    while not (view := await ide.do("look"))["notifications"]:
        await (await start(talk, "sleep 0.2")).ended()
    assert {notice[3] for notice in view["notifications"]} == {"sleep 0.2"} and "Tasks" not in view
    await ide.do("close")
    await until(lambda: not alive(child.pid))


async def test_a_missing_or_dead_program_has_a_remedy_and_the_project_offers_none(
    open_ide, project, tmp_path
):
    for planted in (project / "codewave", project / "bin" / "codewave"):
        script(planted, f": > {tmp_path}/ran")
    ide = await open_ide(":.:bin")
    await ide.do("action")
    view = await ide.sees(lambda view: "was not found" in view["Message"])
    assert "command -v codewave" in view["Message"] and view["notifications"] == []
    await ide.picture("missing")
    for entered, said in {
        "bin/codewave": "is not a whole path",
        "/nowhere/codewave": "no program at",
        script(tmp_path / "old", "echo 'unknown flag' >&2; exit 2"): "exit code 2.\nunknown flag",
        script(tmp_path / "other", "echo hello"): "cannot be read",
        PROGRAM: "No background tasks",
    }.items():
        await ide.do("enter", str(entered))
        await ide.do("click", "Connect")
        view = await ide.sees(lambda view, said=said: said in view["Message"])
    assert view["settings"] == {"codewave.program": str(PROGRAM)} and not (tmp_path / "ran").exists()

    [child] = ide.children()
    child.kill()
    view = await ide.sees(lambda view: "ended with exit code" in view["Message"])
    assert [notice[1] for notice in view["notifications"]] == ["RED"]
    await ide.do("click", "Connect")
    await ide.sees(lambda view: "No background tasks" in view["Message"])


async def test_a_task_on_another_machine_and_a_stop_that_is_slow_and_then_pending(
    open_ide, project, tmp_path
):
    """A script stands in for `codewave`, since a real machine needs `make test-machines`."""
    shared = {
        "type": "shell",
        "start_time": now_ms() - 3_960_000,
        "output_path": "/logs/b.log",
        "machine": "gpu",
    }
    tasks = [
        BackgroundTask(
            id="b1", command="train", machine_state="unreachable", machine_note="No route.", **shared
        ),
        BackgroundTask(id="b2", command="test", machine_state="pending", machine_note="Priority", **shared),
    ]
    listed = shlex.quote(json.dumps([task.model_dump() for task in tasks]))
    pending = "echo 'codewave: Task b1 has not ended yet. No route.' >&2; exit 1"
    program = script(
        tmp_path / "bin" / "codewave",
        f'case $2 in list) echo {listed}; exec sleep 120;; show) echo \'{{"stdout": "epoch 1"}}\';; '
        f"stop) {waits_for('answer', pending)};; esac",
    )
    ide = await open_ide(f"{program.parent}:/usr/bin:/bin")
    await ide.do("action")
    await choose(ide, "b1")
    await ide.do("click", "Stop")
    view = await ide.sees(lambda view: "Stopping…" in view["Facts"] and view["stdout"] == "epoch 1")
    assert [row[2:] for row in view["Tasks"]] == [
        ["running, unreachable", "@gpu train", "1h 06m"],
        ["running, pending", "@gpu test", "1h 06m"],
    ]
    assert "b1 on gpu" in view["Facts"] and "No route." in view["Facts"] and not view["Stop"]
    (project / "answer").touch()
    view = await ide.sees(lambda view: view["Facts"].endswith("\nTask b1 has not ended yet. No route."))
    assert view["Stop"] and view["notifications"] == []
    await ide.picture("machine")
    await ide.do("close")


async def test_the_task_type_agrees_with_the_schema(open_ide):
    schema = json.loads(task_schema())

    def fitting(field):
        """The Java types that can hold every value of it."""
        options = [each for each in field.get("anyOf", [field]) if each.get("type") != "null"]
        [option] = [schema["$defs"][o["$ref"].split("/")[-1]] if "$ref" in o else o for o in options]
        if option["type"] == "array":
            return [f"List<{each}>" for each in fitting(option["items"])]
        if option["type"] == "integer":
            return ["Long", "Integer"] + ["long"] * ("anyOf" not in field)
        return {"string": ["String", option.get("enum")]}[option["type"]]

    fields = await (await open_ide()).do("fields")
    assert fields.keys() >= {"id", "type", "status", "startTime", "endTime", "exitCode", "outputPath"}
    for name, kind in fields.items():
        assert kind in fitting(schema["properties"][name]), name
