import asyncio
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from codewave.errors import TaskError
from codewave.tasks.keeper import tree
from codewave.tasks.keeper.watch import looks_like_prompt
from codewave.tasks.scope import ShellCommand
from codewave.tasks.task import result_of
from tests.support.waiting import PATIENCE, alive, number_in, until, wait_until

ESCAPISTS = """
setsid sh -c 'echo $$ > setsid; exec sleep 300' &
sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 300' &
(setsid sh -c 'echo $$ > forked-twice; exec sleep 300' &)
(env -i /bin/sh -c 'echo $$ > no-environment; exec /bin/sleep 300' &)
sh -c 'echo $$ > suspended; kill -STOP $$' &
wait
"""


@pytest.mark.parametrize(
    ("command", "status", "code"),
    [
        ("true", "completed", 0),
        ("exit 3", "failed", 3),
        ("false", "failed", 1),
        ("no-such-program", "failed", 127),
        ("if then", "failed", 2),
        ("kill -9 $$", "failed", 137),
        ("kill -TERM 0", "failed", 143),
        ("trap 'exit 5' EXIT; true", "failed", 5),
        ("set -e; false; echo unreached", "failed", 1),
    ],
)
async def test_the_exit_code_decides_the_status(run, command, status, code):
    task, _ = await run(command)
    assert (task.state.status, task.state.exit_code, task.state.stopped_by) == (status, code, None)


async def test_a_foreign_signal_is_named(run):
    task, _ = await run("kill -9 $$")
    assert "signal 9" in task.state.reason


@pytest.mark.parametrize(
    "ending",
    ["", "; exit 4", "; trap 'true' EXIT", "; set -eux", "; IFS=a", "; PATH=/none", "; set -o posix"],
)
async def test_folder_and_exports_carry_over(run, project, ending):
    (project / "a b").mkdir()
    await run(f"cd 'a b'; export A=$'x\\ny=é' EMPTY=; B=private; unset LANG{ending}")
    _, output = await run('echo "$PWD|$A|${EMPTY-unset}|${B-unset}|${LANG-unset}"')
    assert output == f"{project}/a b|x\ny=é||unset|unset\n"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
async def test_any_value_carries_over(run, locale):
    values = r"""A=$'\e\t\x80\xff\\1é\'"\ndeclare -x B="no"' B='$x `y` \\ \n "é"'"""
    show = 'printf "%s|%s" "$A" "$B" | od -c'
    assert (await run(f"export LC_ALL={locale}; export {values}; {show}"))[1] == (await run(show))[1]


async def test_a_background_command_changes_nothing_for_the_next(tasks, run, project):
    await (await tasks.start("cd /; export A=1")).ended()
    assert (await run('echo "$PWD $A"'))[1] == f"{project} \n"


async def test_tracing_shows_only_the_command(run):
    assert (await run("set -x; echo hi"))[1].count("codewave") == 0


async def test_a_command_longer_than_an_argument_may_be_runs(run):
    assert (await run(f"wc -c <<'E'\n{'x' * 150_000}\nE"))[1].strip() == "150001"


@pytest.mark.parametrize("text", ["", " \n", "echo \0", "echo \ud800", "x" * 1_000_001], ids=len)
def test_a_command_that_cannot_run_is_refused(text):
    with pytest.raises(TaskError, match="The command"):
        ShellCommand(text)


async def test_nothing_waits_for_input_or_a_terminal(run, project):
    _, output = await run("cat; read x || echo closed; (: </dev/tty) 2>/dev/null || echo no terminal")
    assert output == "closed\nno terminal\n"
    task, output = await run("git init -q .; git -c user.name=a -c user.email=a@b commit --allow-empty")
    assert task.state.status == "failed"
    assert "editor" in output


async def test_a_closed_pipe_ends_a_writer_quietly(run):
    assert (await run("yes | head -1"))[1] == "y\n"


async def test_children_left_running_become_a_task_without_notices(tasks, run, project):
    task, output = await run(
        "(echo $BASHPID > pid; until [ -e go ]; do sleep .02; done; echo late; sleep 300) & echo hi"
    )
    assert (task.state.status, output) == ("completed", "hi\n")
    leftover = tasks.scope.find(task.record.leftover_id)
    assert leftover.running and leftover.background and leftover.state.leftover
    assert not tasks.scope.has_pending_work()
    (project / "go").touch()
    await until(lambda: Path(leftover.state.output_path).read_text() == "late\n")
    await tasks.source.stop(leftover.id)
    assert (leftover.state.status, leftover.notices()) == ("killed", [])
    assert not alive(number_in(project / "pid"))


async def test_leftovers_that_end_by_themselves_complete(tasks, run, project):
    task, _ = await run("until [ -e go ]; do sleep .02; done & exit 2")
    leftover = tasks.scope.find(task.record.leftover_id)
    (project / "go").touch()
    await leftover.ended()
    assert (task.state.exit_code, leftover.state.status) == (2, "completed")


async def test_a_stop_ends_the_whole_tree(tasks, project):
    task = await tasks.start(ESCAPISTS)
    names = ("setsid", "deaf", "forked-twice", "no-environment", "suspended")
    pids = [await until(lambda name=name: number_in(project / name)) for name in names]
    await tasks.source.stop(task.id)
    assert (task.state.status, task.state.stopped_by) == ("killed", "user")
    assert not any(map(alive, pids))


async def test_a_stop_lets_a_command_clean_up_and_is_still_a_kill(tasks, project):
    task = await tasks.start("trap 'echo bye; exit 0' TERM; echo 1 > ready; while :; do sleep .02; done")
    await until(lambda: number_in(project / "ready"))
    await tasks.source.stop(task.id)
    assert task.state.status == "killed"
    assert "bye" in (await task.output()).text


async def test_a_stop_before_the_start_is_heeded(tasks, project):
    task = tasks.scope.start_command(ShellCommand(f": > {project}/ran; sleep 300"))
    task.stop("user")
    await task.ended()
    assert not (project / "ran").exists()
    assert (task.state.status, task.state.exit_code) == ("killed", 128 + signal.SIGTERM)


async def test_a_cancelled_wait_stops_the_command_first(tasks, project):
    task = await tasks.start("echo $$ > pid; sleep 300", background=False)
    pid = await until(lambda: number_in(project / "pid"))
    waiting = asyncio.create_task(task.attend())
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled() and task.state.status == "killed" and not alive(pid)


async def test_a_release_that_races_the_end_gives_a_result_or_a_notice(tasks):
    for delay in range(20):
        task = tasks.scope.start_command(ShellCommand("true"))
        await asyncio.sleep(delay / 2000)
        released = task.release()
        await task.ended()
        assert len(task.notices()) == int(released)
        assert f'"background": {str(released).lower()}' in Path(f"{task.record.stem}.json").read_text()


async def test_a_killed_keeper_is_a_lost_task_and_leaves_nothing(tasks, project):
    bystander = await tasks.start("sleep 300")
    task = await tasks.start("echo $$ > pid; sleep 300")
    pid = await until(lambda: number_in(project / "pid"))
    os.kill(task.record.keeper_pid, signal.SIGKILL)
    await task.ended()
    assert task.state.status == "failed" and "lost" in task.state.reason
    await until(lambda: not alive(pid))
    assert (await bystander.tails()).output == "" and bystander.running


async def test_commands_go_on_starting_after_the_keeper_server_died(tasks, run):
    first = await tasks.start("sleep 300")
    server = psutil.Process(first.record.keeper_pid).parent()
    server.kill()
    await until(lambda: not alive(server.pid))
    assert (await run("echo fine"))[1] == "fine\n"
    assert first.running


async def test_a_command_starts_though_the_spare_keeper_was_killed(tasks, run):
    first = await tasks.start("sleep 300")
    server = psutil.Process(first.record.keeper_pid).parent()
    [spare] = await until(lambda: [one for one in server.children() if one.pid != first.record.keeper_pid])
    spare.kill()
    await until(lambda: not alive(spare.pid))
    assert (await run("echo fine"))[1] == "fine\n"


@pytest.mark.skipif(not tree.HAS_SUBREAPER, reason="needs /proc")
async def test_a_dead_spare_is_passed_over_while_its_channel_is_still_open(tasks, run, monkeypatch):
    """A child that the spare was just starting holds the channel for a moment. Here the test does."""
    copies, send_fds = [], socket.send_fds

    def keeping_a_copy(server, messages, descriptors):
        copies.extend(socket.socket(fileno=os.dup(each)) for each in descriptors if messages == [b"s"])
        return send_fds(server, messages, descriptors)

    monkeypatch.setattr(socket, "send_fds", keeping_a_copy)
    first = await tasks.start("sleep 300")
    server = psutil.Process(first.record.keeper_pid).parent()
    [spare] = await until(lambda: [one for one in server.children() if one.pid != first.record.keeper_pid])
    monkeypatch.setattr(socket, "send_fds", send_fds)
    spare.kill()
    await until(lambda: not alive(spare.pid))
    with copies[0]:
        assert (await asyncio.wait_for(run("echo fine"), PATIENCE))[1] == "fine\n"
    assert first.running


async def test_a_shell_that_cannot_start_is_a_failure_that_says_why(tasks, run):
    tasks.scope.shell.program = "/no/such/bash"
    task, output = await run("true")
    assert (task.state.status, task.state.exit_code) == ("failed", 127)
    assert "Cannot start bash" in output and "/no/such/bash" in output


async def test_commands_can_be_interrupted_though_the_app_ignores_that(run):
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        task, _ = await run("kill -HUP $$; echo ignored")
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert task.state.exit_code == 128 + signal.SIGHUP


async def test_a_state_folder_that_cannot_be_written_costs_only_the_log(tasks, run, home):
    (home / "session").write_text("not a folder")
    task, output = await run("echo still here")
    assert (task.state.status, output) == ("completed", "still here\n")


async def test_many_commands_at_once_each_end_once(tasks):
    started = [tasks.scope.start_command(ShellCommand(f"exit {n}", background=True)) for n in range(60)]
    await asyncio.gather(*(task.ended() for task in started))
    assert [[notice.task.exit_code for notice in task.notices()] for task in started] == [
        [n] for n in range(60)
    ]


def test_the_sweep_for_systems_without_a_subreaper_finds_marked_orphans(project):
    script = "(setsid sh -c 'echo $$; exec sleep 300 >&-' &)"
    environment = {**os.environ, tree.MARKER: f"test{os.getpid()}"}
    pid = int(subprocess.run(["sh", "-c", script], env=environment, stdout=subprocess.PIPE).stdout)
    try:
        assert pid in tree.marked(f"test{os.getpid()}")
        assert pid not in tree.marked("another")
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("lists_children", {tree.LISTS_CHILDREN, False})
def test_a_stop_reaches_what_a_thread_started_and_no_stranger(lists_children):
    grandchild = (
        "import subprocess as s, threading as t; t.Thread(target=s.run, args=[['sh', '-c', %r]]).start()"
    )
    holder = f"""
import signal, subprocess, sys
from codewave.tasks.keeper import tree
tree.LISTS_CHILDREN = {lists_children}
child = subprocess.Popen([sys.executable, "-c", {grandchild % "echo $$; exec sleep 300"!r}])
input()
tree.send([signal.SIGTERM], "none")
print(child.wait())
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["cat"], **pipes) as stranger:
        with subprocess.Popen([sys.executable, "-c", holder], **pipes) as process:
            pid = int(process.stdout.readline())
            assert int(process.communicate("\n", PATIENCE)[0]) == -signal.SIGTERM
        wait_until(lambda: not alive(pid))
        assert stranger.communicate("here")[0] == "here"


async def test_a_variable_too_large_to_carry_over_is_named_and_breaks_nothing(run):
    _, output = await run("export BIG=$(head -c 200000 /dev/zero | tr '\\0' x) SMALL=1")
    assert "BIG does not carry over" in output
    assert (await run("echo ${#BIG} $SMALL"))[1] == "0 1\n"


@pytest.mark.parametrize(
    "text", [">>> ", "Name: ", "Go on? [y/N]\n", "host% ", "package: (shop) ", "Press Enter"]
)
def test_what_looks_like_a_prompt(text):
    assert looks_like_prompt(f"earlier\n{text}")


@pytest.mark.parametrize("text", ["Downloading 50%", "[3/10]", "[====>   ]", "Steps:\n", "working", ""])
def test_what_does_not_look_like_a_prompt(text):
    assert not looks_like_prompt(f"earlier\n{text}")


@pytest.mark.parametrize(
    ("command", "is_noted"),
    [
        (r"printf '\xc4\xe3\xba\xc3\n'", True),
        (r"printf 'caf\xe9'", True),
        (r"seq 20000; printf '\xff\n'", True),
        (r"printf '\xef\xbf\xbd\n'; yes 你好 | head -20000", False),
    ],
)
async def test_output_that_is_not_utf_8_says_so(tasks, run, command, is_noted):
    await (task := await tasks.start(command)).ended()
    told = [
        (await run(command))[1],
        await result_of(task.record, task.record.tails),
        task.notices()[-1].detail,
    ]
    assert ["not all UTF-8" in text for text in told] == [is_noted] * 3


async def test_nothing_starts_once_the_project_is_gone(run, project):
    project.rename(project.with_name("moved"))
    with pytest.raises(TaskError, match="was moved or deleted"):
        await run("true")
