import asyncio
import contextlib
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest

from codewave.errors import TaskError
from codewave.host.registry import running_apps
from codewave.tasks.scope import ShellCommand
from tests.support.agents import talk_in
from tests.support.model_server import call, say
from tests.support.waiting import PATIENCE, until


async def start(conversation, text, background=True, **options):
    task = conversation.scope.start_command(ShellCommand(text, background=background, **options))
    await task.started()
    return task


async def sees(lists, condition):
    async with asyncio.timeout(PATIENCE):
        while not condition(tasks := await anext(lists)):
            pass
    return tasks


async def test_the_list_follows_sessions_ports_and_a_killed_keeper(workspace, conversation, source):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1])"
    async with contextlib.aclosing(source.watch()) as lists:
        assert await anext(lists) == []
        attached = await start(conversation, "sleep 300", background=False)
        other = (await talk_in(workspace)).conversation
        server = await start(other, f'exec {sys.executable} -uc "{listen}; time.sleep(300)"')
        [shown] = await sees(lists, lambda tasks: tasks and tasks[0].ports)
        assert (shown.id, shown.ports) == (server.id, (int((await source.output(server.id)).stdout),))

        attached.release()
        await sees(lists, lambda tasks: [task.id for task in tasks] == [attached.id, server.id])

        doomed = await start(conversation, "while kill -0 $PPID; do sleep 0.05; done")
        os.kill(doomed.record.keeper_pid, signal.SIGKILL)
        tasks = await sees(lists, lambda tasks: tasks[-1].status == "failed")
        assert "lost" in tasks[-1].reason


async def test_a_visit_types_keeps_stops_and_runs_again(conversation, source):
    task = await start(conversation, "read line; echo got-$line; sleep 300", interactive=True)
    await source.send_input(task.id, "it\n")
    await until(lambda: "got-it" in Path(task.state.output_path).read_text())
    for keep in (True, False):
        await source.set_keep(task.id, keep)
        assert (await source.find(task.id)).task.keep == keep
    assert (await source.find(task.id)).task.running, "a visitor's leaving ends nothing"

    await source.stop(task.id[:-1])
    await task.ended()
    assert (task.state.status, task.state.stopped_by) == ("killed", "user")
    with pytest.raises(TaskError, match="already finished"):
        await source.send_input(task.id, "more\n")

    again = await source.run_again(task.id)
    assert [(t.id, t.running) for t in conversation.tasks.current()] == [
        (task.id, False),
        (again.id, True),
    ]


async def test_without_its_app_a_task_stays_kept_and_cannot_run_again(conversation, source):
    task = await start(conversation, "sleep 60", keep=True)
    await conversation.handle.dispose()
    try:
        with pytest.raises(TaskError, match="outlived its app"):
            await source.set_keep(task.id, False)
    finally:
        await source.stop(task.id)
    assert (await source.find(task.id)).task.status == "killed"
    with pytest.raises(TaskError, match=f"--resume {conversation.agent.session.id}"):
        await source.run_again(task.id)


async def test_a_subagent_is_stopped_through_its_app(conversation, source, model):
    model.script(call("Agent", description="Look", prompt="ponder", run_in_background=True))
    model.policy = lambda request: say("Started.") if request.results else say("…").held(threading.Event())
    await conversation.agent.send("delegate")
    [task] = conversation.tasks.current()
    await source.stop(task.id)
    stopped = (await source.find(task.id)).task
    assert (stopped.status, stopped.stopped_by) == ("killed", "user")


async def test_a_command_whose_socket_was_removed_is_stopped_through_its_app(conversation, source):
    task = await start(conversation, "sleep 300")
    os.unlink(task.record.socket)
    await source.stop(task.id)
    assert (task.state.status, task.state.stopped_by) == ("killed", "user")


async def test_a_suspended_keeper_is_named_and_finds_no_order_on_waking(conversation, source, monkeypatch):
    task = await start(conversation, "sleep 300")
    os.kill(task.record.keeper_pid, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr("codewave.host.source.PATIENCE_SECONDS", 0.1)
            for attempt in (source.set_keep(task.id, True), source.check_holder(task.record)):
                with pytest.raises(TaskError, match=f"does not answer.*kill -CONT {task.record.keeper_pid}"):
                    await attempt
    finally:
        os.kill(task.record.keeper_pid, signal.SIGCONT)
    await source.check_holder(task.record)
    state = (await source.find(task.id)).task
    assert state.running and not state.keep


async def test_a_stop_wakes_a_suspended_keeper(conversation, source):
    task = await start(conversation, "sleep 300")
    os.kill(task.record.keeper_pid, signal.SIGSTOP)
    await source.stop(task.id)
    assert (await source.find(task.id)).task.status == "killed"


async def test_an_app_is_found_again_after_its_state_folder_was_deleted(
    workspace, conversation, source, home
):
    shutil.rmtree(home)
    task = await start(conversation, "true")
    await task.ended()
    await until(lambda: running_apps(workspace.folders.state))
    assert (await source.run_again(task.id)).command == "true"


async def test_a_finished_subagents_output_has_its_steps_and_its_answer(
    workspace, conversation, source, model
):
    model.policy = lambda request: say("All is well.") if request.results else call("Bash", command="echo hi")
    model.script(call("Agent", description="Look", prompt="look", run_in_background=True))
    await conversation.agent.send("delegate")
    await conversation.handle.when_finished()
    task = conversation.tasks.current()[0]
    for tasks in (source, conversation.tasks):
        output = await tasks.output(task.id)
        assert (output.text, output.stdout) == ("● Bash echo hi\n  hi\nAll is well.\n", "All is well.")
