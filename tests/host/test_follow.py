"""`codewave tasks list --json --follow` and `codewave tasks show`, as real processes."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from codewave.host.alarm import Alarm
from codewave.tasks.scope import ShellCommand
from tests.support.agents import opened, waits_for
from tests.support.terminal import PROGRAM
from tests.support.waiting import PATIENCE

FOLLOW = (PROGRAM, "tasks", "list", "--json", "--follow")


@contextlib.asynccontextmanager
async def following(folder):
    """Gives `await sees(condition)`, which is the first list from here on that meets it."""
    process = await asyncio.create_subprocess_exec(*FOLLOW, cwd=folder, stdout=subprocess.PIPE)

    async def sees(condition=lambda _tasks: True):
        async with asyncio.timeout(PATIENCE):
            while not condition(tasks := json.loads(await process.stdout.readline())):
                pass
        return tasks

    try:
        yield sees
    finally:
        process.kill()
        await process.communicate()


async def start(conversation, text, **options):
    task = conversation.scope.start_command(ShellCommand(text, background=True, **options))
    await task.started()
    return task


async def tasks_command(folder, *arguments):
    command = [PROGRAM, "tasks", *arguments]
    return await asyncio.to_thread(subprocess.run, command, cwd=folder, capture_output=True, text=True)


async def test_a_follower_from_before_any_state_sees_starts_ports_and_ends(project, home, model):
    shutil.rmtree(home)
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(300)"
    async with following(project) as sees:
        assert await sees() == []
        async with opened(project) as talk:
            task = await start(talk.conversation, f'exec {sys.executable} -c "{listen}"')
            [shown] = await sees(lambda tasks: tasks and tasks[0]["ports"])
            assert (shown["id"], shown["status"]) == (task.id, "running")
        await sees(lambda tasks: tasks[0]["status"] == "killed")


async def test_a_follower_leaves_an_outer_project_once_its_own_has_a_session(project, model):
    (inner := project / "inner").mkdir()
    async with opened(project) as outer:
        outers = await start(outer.conversation, "sleep 300")
        async with following(inner) as sees:
            assert [task["id"] for task in await sees()] == [outers.id]
            async with opened(inner) as talk:
                own = await start(talk.conversation, "sleep 300")
                await sees(lambda tasks: [task["id"] for task in tasks] == [own.id])


async def test_the_end_of_a_killed_holder_rings_though_no_file_changes(project, conversation):
    task = await start(conversation, "while kill -0 $PPID; do sleep 0.05; done")
    async with Alarm(project) as alarm, asyncio.timeout(PATIENCE):
        alarm.watch_holder(task.record.stem)
        os.kill(task.record.keeper_pid, signal.SIGKILL)
        await alarm.wait()


async def test_without_inotify_a_change_still_rings(project, monkeypatch):
    monkeypatch.setattr("codewave.host.alarm.sys", type("sys", (), {"platform": "darwin"}))
    async with Alarm(project) as alarm, asyncio.timeout(PATIENCE):
        alarm.watch_folder(project)
        (project / "new").touch()
        await alarm.wait()


@pytest.mark.parametrize("pair", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]])
def test_a_follower_ends_with_its_reader_while_nothing_changes(project, pair):
    reading, writing = pair()
    with subprocess.Popen(FOLLOW, cwd=project, stdout=writing, stderr=subprocess.PIPE) as process:
        try:
            os.close(writing)
            with open(reading) as lines:
                assert lines.readline() == "[]\n"
            assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == (b"", 0)
        finally:
            process.kill()


async def test_show_gives_the_streams_while_running_and_after_the_end(project, conversation):
    task = await start(conversation, waits_for("go", r"printf '\033[31mout\033[0m\n'; echo err >&2; exit 3"))
    running = json.loads((await tasks_command(project, "show", task.id[:4], "--json")).stdout)
    assert (running["status"], running["exitCode"], running["stdout"]) == ("running", None, "")
    (project / "go").touch()
    await task.ended()
    ended = json.loads((await tasks_command(project, "show", task.id, "--json")).stdout)
    assert sorted(ended.pop("output").split()) == ["err", "out"]
    assert {name: str(value).strip() for name, value in ended.items()} == {
        "status": "failed",
        "exitCode": "3",
        "outputPath": task.state.output_path,
        "stdout": "out",
        "stderr": "err",
    }
    assert f"Log: {task.state.output_path}\n\n" in (await tasks_command(project, "show", task.id)).stdout


async def test_wrong_use_names_the_remedy(project):
    unknown, bare = await asyncio.gather(
        tasks_command(project, "show", "nope", "--json"), tasks_command(project, "list", "--follow")
    )
    assert (unknown.returncode, unknown.stdout) == (1, "") and "not found" in unknown.stderr
    assert bare.returncode == 2 and "needs --json" in bare.stderr
