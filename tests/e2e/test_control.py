"""`codewave tasks`, `codewave cancel` and curl, against real processes."""

import contextlib
import json
import os
import signal
import subprocess
import threading

import pytest

from tests.support.model_server import call, say
from tests.support.terminal import ENTER, ESC, PROGRAM, Terminal
from tests.support.waiting import PATIENCE, alive, number_in, wait_until

UNTIL_GO = "for _ in $(seq 3000); do [ -e go ] && break; sleep 0.02; done"


@pytest.fixture(autouse=True)
def long_home(home, monkeypatch):
    monkeypatch.setenv("CODEWAVE_HOME", str(home / ("家 é" * 30) / ("x" * 100)))


@pytest.fixture
def spawn():
    """Starts the program, and ends it after the test."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, cwd, stdin=subprocess.DEVNULL, **variables):
            pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(
                [PROGRAM, *arguments], cwd=cwd, env=os.environ | variables, text=True, **pipes
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def run(spawn, project):
    """Gives the exit code, stdout and stderr of a command that has no usable model."""

    def run(*arguments, cwd=project, **variables):
        return finish(spawn(*arguments, cwd=cwd, CODEWAVE_MODEL="nonsense", **variables))

    return run


@pytest.fixture
def busy_app(spawn, model):
    """Starts print mode, lets it make one call, and leaves it in mid-turn. Gives it and its session."""

    def start(folder, **bash):
        requests = len(model.requests)
        model.script(call("Bash", **bash), say("Never said.").held(threading.Event()))
        app = spawn("-p", "go", "--permission-mode", "bypass", "--output-format", "stream-json", cwd=folder)
        wait_until(lambda: len(model.requests) == requests + 2)
        return app, json.loads(app.stdout.readline())["sessionId"]

    return start


def finish(process):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return process.returncode, stdout, stderr


def request(agent, method, **params):
    """Asks `codewave acp` as an editor does."""
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        file=agent.stdin,
        flush=True,
    )
    return next(answer for answer in map(json.loads, agent.stdout) if answer.get("id") == method)["result"]


def curl(socket, path):
    command = ["curl", "-s", "-o", os.devnull, "-w", "%{http_code}", "-X", "POST", "--unix-socket", socket]
    return int(subprocess.check_output([*command, f"http://codewave{path}"], timeout=PATIENCE))


def test_curl_cancels_through_the_socket_that_commands_are_given(busy_app, project):
    app, session = busy_app(project, command='printf %s "$CODEWAVE_SOCKET" > socket')
    socket = (project / "socket").read_text()
    assert curl(socket, "/sessions/unknown/cancel") == 404
    assert curl(socket, f"/sessions/{session}/cancel") == 200
    assert finish(app)[0] == 130 and not os.path.exists(socket)


def test_cancel_reaches_a_folder_a_session_or_a_whole_home(busy_app, run, project, tmp_path):
    inner, elsewhere = project / "src" / "deep", tmp_path / "elsewhere"
    inner.mkdir(parents=True)
    elsewhere.mkdir()
    here, here_id = busy_app(project, command="true")
    (named, named_id), (hung, _), (last, last_id) = (busy_app(elsewhere, command="true") for _ in range(3))

    code, _, error = run("cancel", "--all", CODEWAVE_HOME=str(tmp_path / "another home"))
    assert code == 1 and "No CodeWave is running" in error
    assert run("cancel", cwd=inner) == (0, f"Cancelled the turn of session {here_id}.\n", "")
    assert run("cancel", named_id[:8], "--no-wait") == (0, f"Cancelled the turn of session {named_id}.\n", "")
    assert (finish(here)[0], finish(named)[0]) == (130, 130)

    hung.send_signal(signal.SIGSTOP)
    code, said, error = run("cancel", "--all")
    assert (code, said) == (1, f"Cancelled the turn of session {last_id}.\n")
    assert f"(process {hung.pid}) does not answer" in error and finish(last)[0] == 130


def test_a_kept_command_is_followed_to_its_exit_after_the_app_was_killed(busy_app, spawn, run, project):
    (project / ".codewave").mkdir()
    (project / ".codewave" / "config.toml").write_text("tasks.log_limit_mb = 0.01")
    command = f'printf %s "$CODEWAVE_SOCKET" > socket; echo early; {UNTIL_GO}; seq 50000; echo late; exit 3'
    app, session = busy_app(project, command=command, run_in_background=True, keep=True)
    app.kill()
    app.wait()

    [task] = json.loads(run("tasks", "list", "--json", cwd=project / ".codewave")[1])
    assert (task["status"], task["sessionId"], task["ports"]) == ("running", session, [])
    waiter = spawn("tasks", "wait", task["id"][:3], cwd=project)
    follower = spawn("tasks", "logs", "-f", task["id"], cwd=project)
    assert follower.stdout.readline() == "early\n"
    code, _, error = run("cancel", session)
    assert code == 1 and "not found" in error and not os.path.exists((project / "socket").read_text())
    assert waiter.poll() is None

    (project / "go").touch()
    code, followed, _ = finish(follower)
    assert code == 0 and followed.startswith("1\n2\n") and followed.endswith("\n49999\n50000\nlate\n")
    assert finish(waiter)[:2] == (3, f"Task {task['id']} ended: failed, exit code 3.\n")
    assert run("tasks", "list")[1].splitlines()[1].split()[:4] == [task["id"], "shell", "failed", "3"]

    os.unlink(task["outputPath"])
    code, tail, error = run("tasks", "logs", task["id"])
    assert code == 1 and tail.endswith("late\n") and "Cannot read" in error


def test_a_stop_from_outside_is_the_persons_and_a_terminal_gets_only_colours(busy_app, run, project):
    command = r"printf '\e[31mred\e]0;title\a\e[2J\n'; echo $$ > pid; exec sleep 300"
    busy_app(project, command=command, run_in_background=True)
    pid = wait_until(lambda: number_in(project / "pid"))
    with Terminal("tasks", "logs", "-f", "b", cwd=project) as terminal:
        terminal.sees("red")
        code, said, _ = run("tasks", "stop", "b")
        assert code == 0 and "killed" in said and not alive(pid)
        assert terminal.exit_code() == 0
        terminal.until(lambda: terminal.raw == b"\x1b[31mred\r\n\x1b[0m")
    assert json.loads(run("tasks", "list", "--json")[1])[0]["stoppedBy"] == "user"


def test_the_dialog_lists_tails_and_stops_a_task_of_an_editors_session(spawn, model, project):
    command = f"echo $$ > pid; echo early$((1 + 1)); {UNTIL_GO}; echo late$((1 + 2)); exec sleep 300"
    with Terminal("tasks", cwd=project) as terminal:
        terminal.sees("Background tasks")
        model.script(call("Bash", command=command, description="Slow build", run_in_background=True))
        agent = spawn("acp", "--permission-mode", "bypass", cwd=project, stdin=subprocess.PIPE)
        request(agent, "initialize", protocolVersion=1)
        session = request(agent, "session/new", cwd=str(project), mcpServers=[])["sessionId"]
        request(agent, "session/prompt", sessionId=session, prompt=[{"type": "text", "text": "build"}])
        terminal.sees("Slow build", "running")
        terminal.send(ENTER)
        terminal.sees("early2", "Search")
        (project / "go").touch()
        terminal.sees("late3")
        terminal.send("s")
        terminal.sees("stopped by you")
        assert not alive(number_in(project / "pid"))
        terminal.send(ESC)
        terminal.no_longer_sees("Search")
        terminal.send(ESC)
        assert terminal.exit_code() == 0
        terminal.until(lambda: terminal.restored)


def test_a_folder_without_tasks_says_so(run):
    assert run("tasks", "list", "--json") == (0, "[]\n", "")
    code, _, error = run("tasks", "wait", "../b1")
    assert code == 1 and "was not found" in error
    code, _, error = run("tasks")
    assert code == 2 and "codewave tasks list" in error


def test_stop_ends_a_kept_command_whose_keeper_was_killed_after_the_app_quit(run, spawn, model, project):
    model.script(call("Bash", command=f"echo $PPID > keeper; echo $$ > pid; {UNTIL_GO}", keep=True))
    assert finish(spawn("-p", "go", "--permission-mode", "bypass", cwd=project))[0] == 0
    pid = wait_until(lambda: number_in(project / "pid"))
    os.kill(keeper := number_in(project / "keeper"), signal.SIGKILL)
    wait_until(lambda: not alive(keeper))
    [task] = json.loads(run("tasks", "list", "--json")[1])
    assert task["status"] == "failed" and alive(pid)
    assert run("tasks", "stop", task["id"]) == (0, f"Task {task['id']} ended: killed.\n", "")
    assert not alive(pid)
