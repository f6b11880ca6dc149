"""`--background`, `codewave sessions` and `codewave attach`, as scripts and people run them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.agents import waits_for
from tests.support.hosts import host_pids
from tests.support.model_server import call, fail, say
from tests.support.terminal import PROGRAM, Terminal, ctrl
from tests.support.waiting import PATIENCE, alive, number_in, wait_until

BYPASS = ("--permission-mode", "bypass")


@pytest.fixture
def run(project, home, model):
    def run(*arguments, piped="", cwd=project):
        done = subprocess.run(
            [PROGRAM, *arguments], cwd=cwd, input=piped, capture_output=True, text=True, timeout=PATIENCE * 2
        )
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout, done.stderr

    yield run
    errors = home / "host-errors.log"
    assert not errors.exists() or errors.read_text() == ""


@pytest.fixture
def background(run):
    def background(*arguments, **options):
        code, output, errors = run("--background", *arguments, **options)
        assert (code, errors, len(output)) == (0, "", 13)
        return output.strip()

    return background


@pytest.fixture
def waiter(project):
    started = []

    def waiter(session):
        argv, pipe = [PROGRAM, "sessions", "wait", session], subprocess.PIPE
        started.append(subprocess.Popen(argv, cwd=project, stdout=pipe, stderr=pipe, text=True))
        return started[-1]

    yield waiter
    for process in started:
        process.kill()
        process.communicate()


def finish(process):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return process.returncode, stdout, stderr


def ended(home):
    wait_until(lambda: not host_pids(home), "the hosts' end")


def pid_of(project, name):
    return wait_until(lambda: number_in(project / f"{name}.pid"), name)


def test_a_script_starts_lists_waits_for_and_continues_a_conversation(
    run, background, waiter, model, project, home, tmp_path
):
    job = call("Bash", command=waits_for("job"), run_in_background=True)
    model.script(job, say("Started \x1b]0;x\x07."), say("It passed."), say("Again."))
    session = background("Test it", *BYPASS, piped="log é\r\n")
    pid_of(project, "job")
    assert model.requests[0].fresh == "Test it\n\nlog é\n"
    waiting = waiter(session[:4])
    assert run("sessions", "send", session, "/rename Night job")[0] == 0
    (line,) = wait_until(
        lambda: [x for x in json.loads(run("sessions", "list", "--json", cwd=tmp_path)[1]) if x["name"]]
    )
    wanted = {"id": session, "name": "Night job", "project": str(project), "status": "working"}
    assert (wanted | {"pid": host_pids(home)[session], "runningTasks": 1}).items() <= line.items()
    assert "Night job  working" in (listed := run("sessions", "list")[1]) and "\x1b" not in listed
    (project / "job").touch()
    assert finish(waiting) == (0, "It passed.\n", "")
    ended(home)
    assert run("sessions", "wait", "night job", cwd=tmp_path) == (0, "It passed.\n", "")
    assert run("sessions", "stop", session) == (0, f"Session {session} had already ended.\n", "")
    assert len(model.requests) == 3 and run("sessions", "list", "--json")[1] == "[]\n"
    assert run("sessions", "send", session, "Once more", cwd=tmp_path) == (0, "", "")
    assert run("sessions", "wait", session) == (0, "Again.\n", "")


@pytest.mark.parametrize(
    ("replies", "flags", "code"),
    [
        ([fail(400, "No such model")], (), 1),
        ([call("Bash", command="touch x"), say("Refused.")], ("--deny", "Bash"), 3),
        ([call("Glob", pattern="*")], ("--max-turns", "1"), 124),
    ],
)
def test_wait_ends_as_print_mode_does(run, background, model, replies, flags, code):
    model.script(*replies, *replies)
    printed = run("-p", "Go", *flags)
    assert run("sessions", "wait", background("Go", *flags)) == printed and printed[0] == code


@pytest.mark.parametrize("is_in_turn", [True, False])
@pytest.mark.parametrize(("how", "code", "words"), [("stop", 130, "cancelled"), ("kill", 1, "ended before")])
def test_work_that_was_cut_short_is_no_success(
    run, background, waiter, model, project, home, how, code, words, is_in_turn
):
    model.script(call("Bash", command=waits_for("job"), run_in_background=not is_in_turn), say("Started."))
    session = background("Go", *BYPASS)
    job, host, waiting = pid_of(project, "job"), host_pids(home)[session], waiter(session)
    wait_until(lambda: is_in_turn or "Started." in run("sessions", "list")[1])
    wait_until(lambda: list(home.glob("projects/*/*/notes.json")))
    if how == "stop":
        assert run("sessions", "stop", session) == (0, f"Stopped session {session}.\n", "")
        assert not alive(host) and not alive(job)
    else:
        os.kill(host, signal.SIGKILL)
    assert (during := finish(waiting))[:2] == (code, "") and words in during[2]
    wait_until(lambda: not alive(job))
    assert run("sessions", "wait", session) == during


def test_wait_names_a_question_and_does_not_hold_its_host(run, background, model, home):
    (home / "config.toml").write_text("[host]\nlinger = 3\n")
    model.script(call("Bash", command="touch x"))
    code, output, errors = run("sessions", "wait", background("Go"))
    assert (code, output) == (130, "") and "host.linger" in errors
    ended(home)


def test_an_agents_command_can_send_only_text_and_harmless_commands(run, background, model, project):
    (project / "secret").write_text("hidden words")
    model.script(say("One.").held(gate := threading.Event()), say("Two."), say("Three."))
    session = background("Go", "--deny", "Read(secret)")
    for text in ("/mode bypass", "/MODE\naccept-edits", "/workflow x", "/model openai:x", "/own"):
        code, _, errors = run("sessions", "send", session, text)
        assert code == 2 and "A script cannot send" in errors
    code, _, errors = run("--background", "Go", "--continue", *BYPASS)
    assert code == 1 and "sessions send" in errors
    for text in ("See @secret", "!touch made"):
        assert run("sessions", "send", session, text)[0] == 0
    gate.set()
    assert run("sessions", "wait", session)[:2] == (0, "Three.\n")
    assert [request.fresh for request in model.requests[1:]] == ["See @secret", "!touch made"]
    assert not (project / "made").exists()


@pytest.mark.parametrize(
    "arguments",
    [("/nonsense",), ("",), ("Go", "--max-turns", "-1"), ("Go", "--model", "nobody:x"), ("Go", "-c")],
)
def test_background_fails_as_print_mode_does(run, home, arguments):
    assert (failed := run("--background", *arguments)) == run("-p", *arguments) and failed[:2] == (2, "")
    assert not host_pids(home)


def test_mistakes_name_their_remedy(run, monkeypatch):
    monkeypatch.delenv("CODEWAVE_MODEL")
    for arguments, words in (
        (("--background", "Go"), "No model is set"),
        (("--worktree", "--continue"), "starts a new conversation"),
        (("sessions", "wait", "../.."), "was not found"),
        (("sessions",), "codewave sessions list"),
    ):
        code, output, errors = run(*arguments)
        assert (code, output) == (2, "") and words in errors


def test_stop_wakes_a_suspended_host(run, background, model, project, home):
    model.script(call("Bash", command=waits_for("job")))
    session = background("Go", *BYPASS)
    job, host = pid_of(project, "job"), host_pids(home)[session]
    os.kill(host, signal.SIGSTOP)
    assert run("sessions", "stop", session)[0] == 0 and not alive(host) and not alive(job)


_STRANGE_HOST = """
import os, signal, socket, sys, pathlib
from codewave.host.registry import App, Entry
from codewave.records import LiveConversation
state, project, hangs = sys.argv[1:]
(server := socket.socket(socket.AF_UNIX)).bind("strange.sock")
server.listen()
signal.signal(signal.SIGTERM, signal.SIG_IGN if hangs else signal.SIG_DFL)
entry = Entry(pathlib.Path(state), App("strange.sock", project, os.getpid()))
entry.list_as(LiveConversation("abc", project, os.getpid()))
while not hangs:
    connection = server.accept()[0]
    connection.recv(9999)
    connection.sendall(b"HTTP/1.1 426 Upgrade Required\\r\\nContent-Length: 2\\r\\n\\r\\n{}")
signal.pause()
"""


@pytest.mark.parametrize(("hangs", "number"), [("", signal.SIGTERM), ("yes", signal.SIGKILL)])
def test_stop_signals_a_host_that_refuses_or_hangs(run, project, home, hangs, number):
    (home / "config.toml").write_text("cancel_timeout = 0.1\n")
    with subprocess.Popen([sys.executable, "-c", _STRANGE_HOST, home, project, hangs], cwd=project) as host:
        try:
            wait_until(lambda: host_pids(home))
            assert run("sessions", "stop", "abc")[0] == 0 and host.poll() == -number
        finally:
            host.kill()


def test_the_overview_answers_and_then_opens_the_app(background, model, project, tmp_path):
    command = f"touch {shlex.quote('made it')}; {waits_for('job')}"
    model.script(call("Bash", command=command), say("All done."))
    background("Make the file")
    with Terminal("sessions", cwd=tmp_path) as terminal:
        terminal.sees("Make the file", "Asks: Bash touch")
        terminal.send(ctrl("a"))
        terminal.sees("Allow Bash?", "Enter choose")
        terminal.send("\r")
        terminal.sees("working")
        terminal.send("\r")
        terminal.no_longer_sees("Conversations")
        terminal.sees("Make the file")
        (project / "job").touch()
        terminal.sees("All done.")


def test_attach_finds_this_folders_live_one_and_an_ended_one(run, background, model, project, home, tmp_path):
    model.script(say(["Half ", "way."]).held(gate := threading.Event(), after=1))
    session = background("Go")
    (inner := project / "src").mkdir()
    with Terminal("attach", cwd=inner) as terminal:
        terminal.sees("Half")
        gate.set()
        terminal.sees("Half way.")
    run("sessions", "stop", session)
    with Terminal("attach", session[:5], cwd=tmp_path) as terminal:
        terminal.sees("Half way.")
