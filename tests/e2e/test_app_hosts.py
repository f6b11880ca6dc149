"""The app in a real terminal, and the hosts that outlive it."""

import os
import re
import signal
import sys
import threading

import psutil
import pytest

from tests.support.hosts import host_pids
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, Terminal, ctrl
from tests.support.waiting import alive, number_in, wait_until
from tests.tui.driven import ANSWERABLE, gated

BYPASS = ("--permission-mode", "bypass")


def printed(terminal):
    assert terminal.exit_code() == 0
    terminal.until(lambda: terminal.restored and b"codewave attach" in terminal.raw)
    return re.findall(r"codewave attach (\S+)\r\n", terminal.until(lambda: whole(terminal.raw)))


def whole(raw):
    return raw.endswith(b"\r\n") and raw.rpartition(b"\x1b[?1049l")[2].decode()


def test_work_outlives_a_closed_terminal_and_its_question_waits(project, model, home):
    model.script(call("Bash", command=gated("go")), call("Write", file_path="made", content="x"))
    with Terminal("--allow", "Bash", cwd=project) as terminal:
        terminal.submit("the long job")
        terminal.sees("[Ctrl-B]")
        terminal.hang_up()
        assert terminal.exit_code() == 128 + signal.SIGHUP
    (project / "go").touch()
    wait_until(lambda: len(model.requests) == 2)
    (session_id,) = host_pids(home)
    with Terminal(cwd=project) as terminal:
        terminal.sees('"the long job"', f"/resume {session_id} joins it")
        terminal.submit(f"/resume {session_id}")
        terminal.sees(ANSWERABLE)
        terminal.send(ENTER)
        terminal.sees("Noted.", "F1 help")
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 0
    wait_until(lambda: not host_pids(home))
    assert (project / "made").exists()


@pytest.mark.parametrize("way", ["quit", "detach"])
def test_leaving_work_running_prints_how_to_return(project, model, home, way):
    if way == "detach":
        (home / "config.toml").write_text('tasks.on_exit = "stop"')
    model.script(say(["Partial ", "and the rest."]).held(gate := threading.Event(), after=1))
    with Terminal(cwd=project) as terminal:
        terminal.submit("talk")
        terminal.sees("Partial")
        terminal.submit(f"/{way}")
        if way == "quit":
            terminal.sees("The agent is working: talk", "Leave it running")
            terminal.send(ENTER)
        assert printed(terminal) == list(host_pids(home))
        (session_id,) = printed(terminal)
    with Terminal("--resume", session_id, cwd=project) as terminal:
        terminal.sees("Partial", "Working")
        wait_until(lambda: not psutil.Process(terminal.process.pid).children(), "the unused host's exit")
        gate.set()
        terminal.sees("Partial and the rest.")
    assert len(model.requests) == 1


def test_keys_typed_behind_new_go_to_the_new_one_and_stopping_ends_both(project, model, home):
    model.script(*(call("Bash", command=f"echo $$ > {name}; exec sleep 300") for name in "ab"))
    with Terminal(*BYPASS, cwd=project) as terminal:
        terminal.submit("first job")
        first = terminal.until(lambda: number_in(project / "a"))
        terminal.send("/new" + ENTER + "second job" + ENTER)
        second = terminal.until(lambda: number_in(project / "b"))
        assert "first job" not in model.requests[1].said("user") and alive(first)
        terminal.send(ctrl("q"))
        terminal.sees("working: first job", "working: second job")
        terminal.send(DOWN + ENTER)
        assert terminal.exit_code() == 0
        assert not (alive(first) or alive(second) or host_pids(home))


@pytest.mark.parametrize("ending", ["Ctrl-Q", "SIGTERM"])
def test_a_hung_host_traps_nobody(project, model, home, ending):
    with Terminal(cwd=project) as terminal:
        terminal.submit("hello")
        terminal.sees("Noted.", "F1 help")
        os.kill(*host_pids(home).values(), signal.SIGSTOP)
        terminal.send("stuck")
        terminal.sees("› stuck")
        terminal.send(ENTER)
        terminal.pause()
        terminal.send(ctrl("q")) if ending == "Ctrl-Q" else terminal.signal(signal.SIGTERM)
        assert terminal.exit_code() == (0 if ending == "Ctrl-Q" else 128 + signal.SIGTERM)
        terminal.until(lambda: terminal.restored and b"does not answer. To look at it" in terminal.raw)
        assert b"has its pid" not in terminal.raw  # That is said only after the full wait.


def test_a_prompt_whose_host_dies_stays_in_the_box_and_enter_resumes(project, model, home):
    with Terminal(cwd=project) as terminal:
        terminal.submit("hello")
        terminal.sees("Noted.", "F1 help")
        (pid,) = host_pids(home).values()
        os.kill(pid, signal.SIGSTOP)
        terminal.submit("again")
        terminal.pause()
        os.kill(pid, signal.SIGKILL)
        terminal.sees("process has died", "› again")
        terminal.send(ENTER)
        terminal.until(lambda: len(model.requests) == 2)
    assert model.requests[1].fresh == "again" and "hello" in model.requests[1].said("user")


def test_the_first_host_keeps_nothing_of_the_terminal_and_imports_nothing_of_the_project(
    project, model, home
):
    (project / "httptools.py").write_text("open('imported', 'w')")
    inherited = 'exec "$@" 7>held'
    with Terminal(
        "-c", inherited, "sh", sys.executable, "-m", "codewave", program="sh", cwd=project
    ) as terminal:
        terminal.submit("Hello")
        terminal.sees("Noted.")
        (pid,) = host_pids(home).values()
        host = psutil.Process(pid)
        assert (os.getsid(pid), host.terminal()) == (pid, None)
        assert str(project / "held") not in [file.path for file in host.open_files()]
    assert not (project / "imported").exists()
