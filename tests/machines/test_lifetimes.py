"""Only a stop ends a task on another machine."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess

import psutil
import pytest

from codewave.protocol.requests import Leave, Submit
from codewave.records import Notice
from tests.machines.talking import CODEWAVE, codewave, relays_of, set_machines
from tests.support.agents import opened, pid_of, waits_for
from tests.support.hosts import hosted
from tests.support.model_server import call, fail, say
from tests.support.waiting import alive, until

JOB = f"echo one; {waits_for('go', 'echo two; exit 6')}"


@pytest.fixture
def work(far, home):
    set_machines(home, far=far.settings)
    return far.home / "work"


async def tasks_in(project):
    return json.loads((await codewave(project, "tasks", "list", "--json")).stdout)


async def kill_all_here(home, host):
    relays = relays_of(home)
    doomed = [psutil.Process(host), *relays, *(child for relay in relays for child in relay.children(True))]
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    await until(lambda: not any(alive(process.pid) for process in doomed))


@pytest.mark.parametrize("slurm", [{}, {"slurm": []}], ids=["ssh", "slurm"])
@pytest.mark.parametrize("found_by", ["resuming", "codewave tasks"])
async def test_after_all_here_is_killed_it_is_found_again(
    model, project, home, far, cluster, work, slurm, found_by
):
    set_machines(home, far=far.settings | slurm)
    model.script(call("Bash", command=JOB, machine="far"))
    async with hosted(project, home) as join:
        screen = await join()
        await screen.request(Submit("go"))
        pid = await pid_of(work, "go")
        await until(lambda: "one" in str(screen.snapshot.activity.progress))
        await kill_all_here(home, screen.pid)
    (work / "go").touch()
    await until(lambda: not alive(pid))
    set_machines(home)
    if found_by == "codewave tasks":
        (task,) = await tasks_in(project)
        assert (await codewave(project, "tasks", "wait", task["id"])).returncode == 6
        assert (await codewave(project, "tasks", "logs", task["id"])).stdout == "one\ntwo\n"
    for _ in range(2):
        async with opened(project, resume=screen.snapshot.session_id) as talk:
            await talk.handle.when_finished()
            assert [(each.task.exit_code, each.detail) for each in talk.records(Notice)] == [(6, "one\ntwo")]


@pytest.mark.parametrize(
    ("how", "settings", "is_stopped"),
    [
        ("stop", {}, True),
        ("quit", {"tasks": {"on_exit": "stop"}}, True),
        ("quit", {"host": {"linger": 0}}, False),
        ("shutdown", {}, False),
    ],
)
async def test_what_counts_as_a_stop(model, project, home, far, work, how, settings, is_stopped):
    set_machines(home, settings, far=far.settings)
    model.script(call("Bash", command=JOB, machine="far", service=how != "shutdown"))
    async with hosted(project, home) as join:
        screen = await join()
        await screen.request(Submit("go"))
        pid = await pid_of(work, "go")
        if how == "shutdown":
            for each in (screen.pid, *(relay.pid for relay in relays_of(home))):
                os.kill(each, signal.SIGTERM)
        else:
            await until(lambda: screen.snapshot.activity.status == "idle")
            await screen.request(Leave(how))
        await until(lambda: not alive(screen.pid))
    (task,) = await tasks_in(project)
    assert (task["status"], alive(pid)) == (("killed", False) if is_stopped else ("running", True))
    assert "killed" in (await codewave(project, "tasks", "stop", task["id"])).stdout and not alive(pid)


async def test_print_mode_waits_for_it(model, project, work):
    model.script(call("Bash", command=JOB, machine="far", run_in_background=True), say("Waiting."))
    printing = asyncio.create_task(codewave(project, "-p", "go"))
    await until(lambda: len(model.requests) == 2)
    (work / "go").touch()
    assert (await printing).returncode == 0 and "<exit-code>6<" in model.requests[-1].fresh


@pytest.mark.parametrize("ending", ["signal", "limit", "failure"])
async def test_print_modes_signals_and_limits_stop_it_and_a_failure_does_not(model, project, work, ending):
    model.script(call("Bash", command=JOB, machine="far", run_in_background=True))
    model.script(fail(400, "No.") if ending == "failure" else say("Waiting."))
    words = [CODEWAVE, "-p", "go", *["--max-turns", "1"] * (ending == "limit")]
    process = await asyncio.create_subprocess_exec(
        *words, cwd=project, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if ending == "signal":
        await pid_of(work, "go")
        process.terminate()
    said = (await process.communicate())[1].decode()
    (task,) = await tasks_in(project)
    assert (task["status"], "goes on" in said) == (
        ("running", True) if ending == "failure" else ("killed", False)
    )


async def test_a_workflows_step_outlives_a_crash_and_a_resume_does_not_run_it_again(
    model, project, home, work
):
    steps = [
        {"id": "train", "run": f"echo >> ran; {waits_for('go')}", "machine": "far"},
        {"id": "report", "run": "touch reported", "needs": ["train"]},
    ]
    model.script(call("Workflow", description="w", steps=steps))
    async with hosted(project, home) as join:
        screen = await join()
        await screen.request(Submit("go"))
        await pid_of(work, "go")
        await until(lambda: screen.snapshot.activity.status == "idle")
        await kill_all_here(home, screen.pid)
    resuming = call("Workflow", description="w", resume=screen.snapshot.tasks[0].id)
    async with opened(project, resume=screen.snapshot.session_id) as talk:
        model.script(resuming)
        await talk.agent.send("resume")
        assert "still runs on far" in model.requests[-1].results[-1]
        model.script(resuming)
        (work / "go").touch()
        await talk.handle.when_finished()
    assert (project / "reported").exists() and (work / "ran").read_text() == "\n"
