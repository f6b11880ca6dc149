"""Tasks on a full disk, in a deleted state folder, and under a keeper that is suspended or killed."""

import contextlib
import json
import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import psutil
import pytest

from codewave.base.locks import is_held
from codewave.files.logs import read_excerpt, read_tail
from codewave.tasks import command, spawner
from codewave.tasks.keeper import capped_log, tree
from codewave.tasks.keeper.capped_log import CappedLog
from codewave.tasks.keeper.tree import birth
from codewave.tasks.store import read_record
from codewave.tasks.survivors import stop_lost, wake
from tests.support.agents import pid_of, waits_for
from tests.support.tasks import supervised
from tests.support.waiting import alive, until

on_linux = pytest.mark.skipif(not tree.HAS_SUBREAPER, reason="needs prlimit or /proc")

BARS = r"""
bar() { for n in $(seq 2000); do printf '\r%s [##############################] %d/2000' $1 $n; done; echo; }
bar first; echo 'WARNING: in between'; bar second
"""
DRAWN = "first [{0}] 2000/2000\nWARNING: in between\nsecond [{0}] 2000/2000\n".format("#" * 30)


def leave_room(task, size=resource.RLIM_INFINITY):
    """To its keeper, the disk is full once a file has this size."""
    resource.prlimit(task.record.keeper_pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@contextlib.contextmanager
def room_here(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def stored(task):
    return read_record(Path(f"{task.record.stem}.json"))


@on_linux
@pytest.mark.parametrize("room", [0, 16_000])
async def test_output_that_the_disk_refuses_is_marked_as_cut_and_keeps_its_end(tasks, project, room):
    task = await tasks.start(waits_for("go", "seq 4000; echo FAILED"), background=False)
    leave_room(task, room)
    (project / "go").touch()
    await task.ended()
    assert (await task.output()).text.endswith("4000\nFAILED\n")
    output = await tasks.scope.collect(task, 30_000)
    assert "output is cut here" in output and output.endswith("\n4000\nFAILED\n")
    if room:
        assert output.startswith("1\n2\n")
        assert "cut this log short" in Path(task.state.output_path).read_text()


@on_linux
async def test_a_kept_command_that_ends_on_a_full_disk_is_completed_once_there_is_room(home, project):
    async with supervised(home / "s", project) as tasks:
        task = await tasks.start(waits_for("go", "echo done"), keep=True)
    leave_room(task, 0)
    try:
        pid = await pid_of(project, "go")
    finally:
        (project / "go").touch()
    await until(lambda: not psutil.pid_exists(pid))
    async with supervised(home / "s", project) as tasks:
        await tasks.scope.find(task.id).ended()
        assert tasks.source.current()[0].status == "completed"
    assert stored(task).task.running
    leave_room(task)
    await until(lambda: not alive(task.record.keeper_pid))
    assert (stored(task).task.status, stored(task).task.exit_code) == ("completed", 0)
    assert Path(task.state.output_path).read_text() == "done\n"


def test_a_log_catches_up_when_room_returns_and_counts_what_it_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(capped_log, "_MAX_WAITING_BYTES", 10)
    log = CappedLog(str(tmp_path / "log"), 10_000)
    with room_here(3):
        log.write(b"abcdef")
    log.mend()
    with room_here(6):
        log.write(b"lost!0123456789")
    log.mend()
    log.close()
    note = "[CodeWave lost 5 bytes of output here, which the disk did not take]"
    assert (tmp_path / "log").read_text() == f"abcdef\n{note}\n0123456789"


async def test_a_subagents_end_is_stored_once_there_is_room(tasks):
    async def work(task):
        task.write("an answer")
        return "an answer"

    task = tasks.scope.start_hosted("subagent", "", True, work)
    with room_here(0):
        await task.ended()
    assert stored(task).task.running
    await until(lambda: stored(task).answer == "an answer")
    assert Path(task.state.output_path).read_text() == "an answer"


async def test_tasks_go_on_in_a_deleted_state_folder_and_their_files_are_private(tasks, run, home, project):
    async def work(task):
        task.write("before\n")
        await until((project / "go").exists)
        task.write("after\n")
        return ""

    before = os.umask(0)
    try:
        shell = await tasks.start(f"echo before; {waits_for('go', 'echo after')}")
        both = [shell, tasks.scope.start_hosted("subagent", "", True, work)]
        await until(lambda: all(read_tail(task.state.output_path) for task in both))
        shutil.rmtree(home)
        assert (await run("echo fine"))[1] == "fine\n"
        await until(lambda: all(stored(task) and os.path.exists(task.state.output_path) for task in both))
    finally:
        os.umask(before)
    assert all(is_held(task.record.stem) and stored(task).task.running for task in both)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [home, *home.rglob("*")]} == {0o600, 0o700}
    (project / "go").touch()
    for task in both:
        await task.ended()
        assert stored(task).task.status == "completed"
        assert Path(task.state.output_path).read_text() == "before\nafter\n"


async def test_a_stop_wakes_a_suspended_keeper(tasks, project):
    task = await tasks.start(waits_for("never"), background=False)
    pid = await pid_of(project, "never")
    os.kill(task.record.keeper_pid, signal.SIGSTOP)
    await task.stop_and_wait("user")
    assert (task.state.status, task.state.exit_code) == ("killed", 128 + signal.SIGTERM)
    assert not alive(pid)


async def test_a_keeper_that_does_not_wake_is_killed_with_its_command(tasks, project, monkeypatch):
    monkeypatch.setattr(command, "wake", lambda _pid: None)
    monkeypatch.setattr(command, "_SECONDS_TO_STOP", 0.01)
    task = await tasks.start(waits_for("never"))
    pid = await pid_of(project, "never")
    os.kill(task.record.keeper_pid, signal.SIGSTOP)
    await task.stop_and_wait("user")
    assert (task.state.status, task.state.stopped_by, stored(task).task.status) == (
        "killed",
        "user",
        "killed",
    )
    assert not alive(pid) and not alive(task.record.keeper_pid)


async def test_closing_is_not_held_up_by_a_suspended_keeper_spare_or_server(home, project):
    async with supervised(home / "s", project) as tasks:
        task = await tasks.start("sleep 300")
        server = psutil.Process(task.record.keeper_pid).parent()
        await until(lambda: len(server.children()) == 2)
        lasting = [server, *server.children(), psutil.Process(task.record.shell_pid)]
        for process in lasting:
            process.suspend()
        processes = [server, *server.children(recursive=True)]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):  # The spare's rehearsal may have ended.
                process.suspend()
    assert task.state.stopped_by == "app"
    await until(lambda: not any(alive(process.pid) for process in processes))


async def test_a_server_that_is_suspended_again_while_it_answers_is_woken_again(tasks, monkeypatch):
    server = psutil.Process((await tasks.start("sleep 300")).record.keeper_pid).parent()
    await until(lambda: len(server.children()) == 2)
    await tasks.start("sleep 300")
    server.suspend()
    wakes = iter([lambda _pid: None])
    monkeypatch.setattr(spawner, "wake", lambda pid: next(wakes, wake)(pid))
    assert (await tasks.start("sleep 300")).running and (await tasks.start("sleep 300")).running


async def test_a_spare_that_does_not_wake_is_killed_at_closing(home, project, monkeypatch):
    async with supervised(home / "s", project) as tasks:
        keeper = psutil.Process((await tasks.start("sleep 300")).record.keeper_pid)
        (spare,) = await until(lambda: set(keeper.parent().children()) - {keeper})
        spare.suspend()
        monkeypatch.setattr(spawner, "wake", lambda _pid: None)
    await until(lambda: not alive(spare.pid))


async def orphaned(home, project, text):
    """A kept task whose keeper was killed after its app had quit, and the id in the file `pid`."""
    async with supervised(home / "s", project) as tasks:
        task = await tasks.start(text, keep=True)
        pid = await pid_of(project, "it")
    os.kill(task.record.keeper_pid, signal.SIGKILL)
    await until(lambda: not stored(task).task.running)
    return task, pid


@on_linux
@pytest.mark.parametrize(
    "text",
    [
        "exec env -i /bin/sh -c 'echo $$ > it.pid; exec /bin/sleep 300'",
        """(setsid sh -c 'trap "" TERM; echo $$ > it.pid; exec sleep 300' &); sleep 300""",
    ],
)
async def test_what_a_lost_command_left_running_can_be_stopped_after_a_resume(home, project, text):
    task, pid = await orphaned(home, project, text)
    assert alive(pid) and f"tasks stop {task.id}" in stored(task).task.reason
    async with supervised(home / "s", project) as tasks:
        await tasks.source.stop(task.id)
        assert tasks.source.current()[0].status == stored(task).task.status == "killed"
    assert not alive(pid)


def birth_of_a_new_process():
    """Births are counted in clock ticks, and no id is used twice within one."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        return birth(process.pid)


async def test_a_process_that_has_a_lost_commands_id_is_left_alone(home, project):
    async with supervised(home / "s", project) as tasks:
        task = await tasks.start("sleep 300")
        record = task.record
    await until(lambda: birth_of_a_new_process() != record.shell_birth)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stranger:
        record = record.lost().model_copy(update={"shell_pid": stranger.pid, "keeper_pid": stranger.pid})
        assert stop_lost(record, "user") == record
        assert stranger.communicate(b"here")[0] == b"here"


async def test_a_keeper_starts_no_second_command_for_a_visitor(tasks, project):
    task = await tasks.start("sleep 300")
    order = {"bash": "bash", "script": "\0touch x", "secrets": [], "environment": {}, "leftover": None}
    task.link.send("start", record=json.loads(task.record.model_dump_json()), **order)
    await task.stop_and_wait("user")
    assert task.state.status == "killed" and not (project / "x").exists()


async def test_progress_bars_leave_their_last_frames_and_what_stood_between(tasks, run):
    assert (await run(BARS))[1] == DRAWN
    task = await tasks.start(BARS)
    await task.ended()
    assert task.notices()[0].detail == DRAWN.rstrip()
    assert (await task.output()).text.replace("\r", "") == DRAWN
    assert read_excerpt(task.state.output_path, 200) == (DRAWN, True)


@pytest.mark.parametrize("back", ["\r", "\x1b[1G", "\x1b[2K\r"])
def test_a_log_is_cut_only_after_its_frames_are_dropped(tmp_path, back):
    bar = "".join(f"{back}frame {n}" for n in range(20_000)) + "\r\n"
    (tmp_path / "log").write_text(bar + "early\n" + "filler\n" * 1000 + "late\n" + bar)
    text, whole = read_excerpt(tmp_path / "log", 300)
    assert text.startswith("frame 19999\nearly\n") and text.endswith("late\nframe 19999\n")
    assert "left out" in text and not whole
