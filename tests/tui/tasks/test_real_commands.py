import os
import shlex
import sys
from types import SimpleNamespace

import pytest

from codewave.files.logs import read_tail
from codewave.tasks.scope import ShellCommand
from codewave.tui.conversations import Conversations
from codewave.tui.tasks.source import AttachedTasks
from tests.support.waiting import alive, number_in, until
from tests.tui.nearby import NearbyOpener
from tests.tui.tasks.stage import sees, staged

SERVER = """
import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], file=open("port", "w"), flush=True)
time.sleep(300)
"""


@pytest.fixture
async def tasks(project):
    async def start(text, **options):
        task = opener.conversations[0].scope.start_command(ShellCommand(text, background=True, **options))
        await task.started()
        return task

    async with NearbyOpener(project, {"tasks": {"log_limit_mb": 0.2}}) as opener:
        conversations = Conversations(opener, lambda: False)
        await conversations.open()
        yield SimpleNamespace(source=AttachedTasks(conversations), start=start)


async def test_output_comes_live_then_the_end_and_it_can_run_again(tasks, home, project):
    wait = "until [ -e {0} ]; do sleep 0.01; done; rm {0}"
    task = await tasks.start(
        f"echo $((6*7))a; {wait.format(1)}; echo $((6*8))b >&2; {wait.format(2)}; exit 3"
    )
    async with staged(tasks.source, home, open_id=task.id) as (app, press):
        await sees(app, "42a", "running", without="stderr")
        (project / "1").touch()
        await sees(app, "48b", "running", without="stderr")
        os.remove(task.state.output_path)
        (project / "2").touch()
        await sees(app, "✗ failed", "exit code 3", "42a", "48b", without="following")
        press("r")
        await sees(app, "1 running of 2", "42a", "following", without="48b")


async def test_a_server_shows_its_port_and_can_be_kept_and_stopped(tasks, home, project):
    command = f"echo $$ > pid; exec {shlex.quote(sys.executable)} -IS -c {shlex.quote(SERVER)}"
    task = await tasks.start(command, service=True)
    port = await until(lambda: number_in(project / "port"))
    async with staged(tasks.source, home) as (app, press):
        await sees(app, f"service · listens on :{port}", "memory")
        try:
            press("k")
            await sees(app, "Unkeep")
            assert task.state.keep
            press("s")
            await sees(app, "■ killed", "stopped by you", without="listens on")
            assert not alive(number_in(project / "pid"))
        finally:
            task.stop("app")
            await task.ended()


async def test_enter_ctrl_c_and_ctrl_d_reach_an_interactive_command(tasks, home):
    script = "trap 'echo INTERRUPTED' INT; read name; echo \"hello $name\"; cat; cat; exit 7"
    task = await tasks.start(script, interactive=True)
    async with staged(tasks.source, home, open_id=task.id) as (app, press):
        await sees(app, "i Type")
        press("i", *"sax", "backspace", "m", "enter")
        await sees(app, "hello sam")
        press(*"pong", "enter")
        # The terminal echoes the word, and then `cat` repeats it.
        await until(lambda: read_tail(task.state.output_path).count("pong") == 2)
        press("ctrl+c")
        await until(lambda: "INTERRUPTED" in read_tail(task.state.output_path))
        press("ctrl+d")
        await sees(app, "exit code 7", "The task has ended")


async def test_a_flood_leaves_the_keys_working_and_its_start_can_be_searched(tasks, home):
    task = await tasks.start("echo $((6*7))first; yes $((6*8))again")
    async with staged(tasks.source, home, open_id=task.id) as (app, press):
        await sees(app, "48again", without="42first")
        press(*"/42f", "enter")
        await sees(app, "1  42first", "whole log")
        press("escape", "s")
        await sees(app, "■ killed", "48again")


async def test_r_restarts_a_running_service(tasks, home, project):
    task = await tasks.start("echo $$ > pid; exec sleep 300", service=True)
    first = await until(lambda: number_in(project / "pid"))
    async with staged(tasks.source, home, open_id=task.id) as (app, press):
        await sees(app, "Restart")
        press("r")
        await until(lambda: number_in(project / "pid") not in (first, None))
        assert not alive(first)
        await sees(app, "1 running of 2")
