import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from codewave.acp_server.task_schema import task_schema
from tests.support.model_server import call, fail, say
from tests.support.waiting import alive, number_in, wait_until

WAIT = "until [ -e go ]; do sleep 0.02; done"
OUTPUT = "_codewave/getBackgroundTaskOutput"


def start(chat, model, command, **more):
    model.script(call("Bash", command=command, run_in_background=True, **more), say("Started."))
    chat.prompt("Go")
    return chat.task("running")


def printed(chat, task, **expected):
    def matching():
        output = chat.call(OUTPUT, taskId=task["id"])
        return all(text in output[stream] for stream, text in expected.items()) and output

    return wait_until(matching, expected)


@pytest.mark.parametrize(("code", "status"), [(0, "completed"), (3, "failed")])
def test_a_task_is_followed_from_its_start_to_the_turn_that_its_end_starts(
    chat, model, project, code, status
):
    task = start(chat, model, f"printf '\\033[31mout\\n'; echo err >&2; {WAIT}; exit {code}")
    assert [listed["id"] for listed in chat.call("_codewave/listBackgroundTasks")["tasks"]] == [task["id"]]
    running = printed(chat, task, stdout="out", stderr="err")
    assert (running["status"], running["exitCode"], running["stdout"]) == ("running", None, "out")

    model.script(say("It ended."))
    (project / "go").touch()
    assert chat.task(status)["exitCode"] == code
    wait_until(lambda: chat.text().endswith("It ended."))
    assert f"exit code {code}" in chat.text()
    assert [(n["event"], n["task"]["status"]) for n in chat.marks("notice")] == [("ended", status)]

    os.remove(task["outputPath"])
    ended = chat.call(OUTPUT, taskId=task["id"])
    assert ended | {"output": ""} == running | {"status": status, "exitCode": code, "output": ""}


def test_a_stop_kills_the_task_and_starts_no_turn(chat, model, project):
    task = start(chat, model, f"echo $$ > pid; {WAIT}")
    pid = wait_until(lambda: number_in(project / "pid"))
    for _ in range(2):
        assert chat.call("_codewave/stopBackgroundTask", taskId=task["id"])["task"]["status"] == "killed"
    assert chat.task("killed")["stoppedBy"] == "user"
    assert not alive(pid)
    assert [notice["task"]["status"] for notice in chat.marks("notice")] == ["killed"]
    assert chat.marks("busy") == [True, False]


def test_a_running_command_is_sent_to_the_background_and_survives_a_cancel(chat, model, project):
    assert chat.call("_codewave/backgroundCurrentTask") == {"backgrounded": False}
    model.script(call("Bash", command=WAIT), say("Late.").held(threading.Event()))
    request = chat.begin("Go")
    wait_until(lambda: True in chat.marks("releasable"))
    assert chat.task_lists() == []
    assert chat.call("_codewave/backgroundCurrentTask") == {"backgrounded": True}
    assert chat.stop_reason(request) == "end_turn"
    assert (chat.marks("releasable")[-1], chat.marks("result")) == (False, ["background"])

    request = chat.begin("More")
    wait_until(lambda: len(model.requests) == 2)
    chat.editor.send(chat.cancellation)
    assert chat.stop_reason(request) == "cancelled"
    (project / "go").touch()
    chat.task("completed")


def test_the_list_has_a_services_port(chat, model, project):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1])"
    start(chat, model, f'{sys.executable} -uc "{listen}; time.sleep(600)" > port')
    port = wait_until(lambda: number_in(project / "port"))
    assert chat.call("_codewave/listBackgroundTasks")["tasks"][0]["ports"] == [port]
    assert f"running :{port}" in chat.reply_to("/tasks")


def test_a_failure_of_the_turn_that_an_end_starts_is_shown(chat, model, project):
    start(chat, model, WAIT)
    model.script(fail(400, "Bad request"))
    (project / "go").touch()
    wait_until(lambda: "Bad request" in chat.text())
    assert chat.marks("note") == ["error"]


def test_a_timeout_announces_the_task(chat, model):
    model.script(call("Bash", command=WAIT, timeout=50))
    chat.prompt("Go")
    assert chat.task("running")["command"] == WAIT


def test_a_running_subagent_gives_its_log_and_then_its_answer(chat, model, project):
    def policy(request):
        if request.said("user") != "Dig":
            return say("Noted.")
        return say("Found it.") if request.results else call("Bash", command=WAIT)

    model.policy = policy
    model.script(call("Agent", description="Digging", prompt="Dig", run_in_background=True))
    chat.prompt("Go")
    task = chat.task("running")
    assert printed(chat, task, stdout="until")["status"] == "running"
    (project / "go").touch()
    chat.task("completed")
    assert chat.call(OUTPUT, taskId=task["id"])["stdout"] == "Found it."


def test_an_end_does_not_split_a_reply(chat, model, project):
    start(chat, model, WAIT)
    model.script(say(["One ", "two."]).held(gate := threading.Event(), after=1))
    request = chat.begin("Talk")
    wait_until(lambda: chat.text().endswith("One "))
    (project / "go").touch()
    chat.task("completed")
    gate.set()
    chat.stop_reason(request)
    assert "One two.\n\n✓ Task" in chat.text()


@pytest.mark.parametrize("method", [OUTPUT, "_codewave/stopBackgroundTask"])
def test_an_unknown_or_missing_id_is_an_error_that_says_so(chat, model, project, method):
    elsewhere = start(chat, model, WAIT)["id"]
    editor = chat.editor
    other = editor.new(project).id
    for params, said in [
        ({"sessionId": other, "taskId": elsewhere}, f"Task '{elsewhere}' was not found"),
        ({"sessionId": "nope", "taskId": elsewhere}, "Session 'nope' was not found"),
        ({"sessionId": other}, "taskId"),
    ]:
        assert said in editor.exchange(method, **params)["error"]["message"]


def test_the_slash_commands_give_it_all_without_the_model(chat, model):
    assert chat.reply_to("/tasks") == "No background tasks."
    task = start(chat, model, f"echo out | cat; echo err >&2; {WAIT}", description="<b>a|b</b>")
    printed(chat, task, stdout="out", stderr="err")
    row = chat.reply_to("/tasks").split("\n")[2]
    assert row.startswith(f"| {task['id']} | shell | running |")
    assert row.endswith(r"| \<b\>a\|b\</b\> |")
    detail = chat.reply_to(f"/tasks {task['id']}")
    assert task["outputPath"] in detail
    assert detail.endswith("stdout:\n```\nout\n```\n\nstderr:\n```\nerr\n```")
    assert "killed" in chat.reply_to(f"/tasks stop {task['id']}")
    assert "already finished" in chat.reply_to(f"/tasks stop {task['id']}")
    assert "was not found" in chat.reply_to("/tasks nope")
    assert "/tasks stop ID" in chat.reply_to("/tasks stop")
    assert len(model.requests) == 2


def test_other_terminals_reach_the_session(chat, model, project, shared_environment):
    def codewave(*arguments):
        command = [sys.executable, "-m", "codewave", *arguments]
        return subprocess.run(command, cwd=project, env=shared_environment, check=True, capture_output=True)

    task = start(chat, model, WAIT)
    codewave("tasks", "stop", task["id"])
    chat.task("killed")
    model.script(say("Late.").held(threading.Event()))
    request = chat.begin("More")
    wait_until(lambda: len(model.requests) == 3)
    codewave("cancel")
    assert chat.stop_reason(request) == "cancelled"


def test_the_published_schema_is_current_and_fits_what_is_sent(chat, model):
    published = (Path(__file__).parents[2] / "docs" / "background-task.schema.json").read_text()
    assert published == task_schema() + "\n", "Run the command at the top of codewave/serve/task_schema.py."
    assert list(start(chat, model, WAIT)) == json.loads(published)["required"]
