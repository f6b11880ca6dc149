import asyncio
import json
import os
import stat
import tempfile
import threading

import pytest

from codewave.host import client
from codewave.host.http import exchange
from codewave.host.registry import running_apps
from codewave.host.server import ServedWorkspace
from tests.support.agents import pid_of, waits_for
from tests.support.model_server import call, say
from tests.support.waiting import alive, number_in, until

STUBBORN = "trap '' TERM; echo $$ > pid; exec sleep 300"


async def running_turn(workspace, model):
    requests = len(model.requests)
    model.script(say("Never said.").held(threading.Event()))
    agent = (await workspace.create_agent()).agent
    agent.send("think")
    await until(lambda: len(model.requests) > requests)
    return agent


async def test_cancelling_one_session_spares_the_others(workspace, model):
    first, second = await running_turn(workspace, model), await running_turn(workspace, model)
    status, answer = await exchange(workspace.control_socket, "POST", f"/sessions/{first.session.id}/cancel")
    assert (status, answer["cancelled"]) == (200, [first.session.id])
    assert (first.status, second.status) == ("idle", "running")

    status, answer = await exchange(workspace.control_socket, "POST", "/cancel")
    assert (status, answer["cancelled"], second.status) == (200, [second.session.id], "idle")


async def test_a_slow_cancel_is_202_at_once_or_else_waited_for(
    workspace, conversation, model, project, monkeypatch
):
    monkeypatch.setattr(client, "_SECONDS_BETWEEN_CHECKS", 0.05)
    model.script(call("Bash", command=STUBBORN))
    conversation.agent.send("run")
    pid = await until(lambda: number_in(project / "pid"))

    status, answer = await exchange(workspace.control_socket, "POST", "/cancel?wait=false")
    assert (status, answer["sessions"][0]["status"]) == (202, "terminating")
    [app] = running_apps(workspace.folders.state)
    await client.post(app, "/cancel")
    assert conversation.agent.status == "idle" and not alive(pid)


@pytest.mark.parametrize(
    ("method", "target", "expected"),
    [
        ("POST", "/sessions/nobody/cancel", 404),
        ("POST", "/sessions/..%2F..%2Fx/cancel", 404),
        ("POST", "/tasks/b1/stop", 404),
        ("POST", "/", 404),
        ("GET", "/cancel", 405),
        ("POST", "/cancel?wait=perhaps", 400),
    ],
)
async def test_a_wrong_request_says_why_and_cancels_nothing(workspace, model, method, target, expected):
    agent = await running_turn(workspace, model)
    status, answer = await exchange(workspace.control_socket, method, target)
    assert status == expected and answer["error"] and agent.status == "running"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"hello\r\n\r\n", 400),
        (b"GET /" + b"x" * 20_000, 431),
        (b"POST /cancel HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}", 200),
    ],
    ids=["not HTTP", "too long", "with a body"],
)
async def test_whatever_is_sent_gets_an_answer(workspace, sent, expected):
    reader, writer = await asyncio.open_unix_connection(workspace.control_socket)
    writer.write(sent)
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    assert int(head.split()[1]) == expected and ("error" in json.loads(body)) == (expected != 200)


async def test_each_workspace_has_a_private_socket_until_it_closes(workspace, project):
    async with ServedWorkspace.open(project) as other:
        path = other.control_socket
        assert {app.socket for app in running_apps(other.folders.state)} == {path, workspace.control_socket}
        assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
        reader, writer = await asyncio.open_unix_connection(path)
        await exchange(path, "GET", "/sessions")
    assert await reader.read() == b"", "a silent client is shown out"
    writer.close()
    assert not os.path.exists(path)
    assert [app.socket for app in running_apps(other.folders.state)] == [workspace.control_socket]


async def test_failing_to_serve_is_only_a_warning(project, monkeypatch):
    with tempfile.NamedTemporaryFile(dir="/tmp") as no_folder:
        monkeypatch.setenv("TMPDIR", no_folder.name)
        async with ServedWorkspace.open(project) as workspace:
            [warning] = workspace.warnings
            assert "Other terminals" in warning and "TMPDIR" in warning and not workspace.control_socket


async def test_a_cancel_stops_the_persons_own_command_too(workspace, conversation, project):
    running = asyncio.create_task(conversation.run_command(waits_for("never")))
    pid = await pid_of(project, "never")
    status, answer = await exchange(workspace.control_socket, "POST", "/cancel")
    assert (status, answer["cancelled"], alive(pid)) == (200, [conversation.id], False)
    await running
    assert conversation.agent.session.records[0].task.status == "killed"
