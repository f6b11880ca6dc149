"""The installed program in a real terminal: each test is one short sitting."""

import os
import re
import signal
import subprocess
import threading

import psutil
import pytest

from tests.support.hosts import host_pids
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, FOCUS_LOST, PROGRAM, Terminal, ctrl, pasted
from tests.support.waiting import alive, number_in, wait_until

BYPASS = ("--permission-mode", "bypass")
HINT, READY = "[Ctrl-B] Background", "F1 help"
FOREVER = "echo $$ > {0}; exec sleep 300"


def pid_in(terminal, path):
    return terminal.until(lambda: number_in(path), path)


def test_keys_typed_at_launch_start_a_command_that_goes_to_the_background(project, model):
    command = "echo $$ > pid; echo early$((1 + 1)); until [ -e go ]; do sleep 0.02; done; echo late$((1 + 2))"
    model.script(
        call("Bash", command=command, description="Slow tests"), say("Meanwhile."), say("They pass.")
    )
    with Terminal(*BYPASS, cwd=project) as terminal:
        terminal.send("run 测试" + ENTER)
        terminal.until(lambda: b"\x1b[?2004h" in terminal.raw)
        terminal.send(pasted("two\rlines"))
        terminal.sees(HINT, "early2", "lines")
        assert model.requests[0].fresh == "run 测试"
        pid = pid_in(terminal, project / "pid")

        terminal.send(ctrl("b"))
        terminal.sees("1 task running", READY)
        assert HINT not in terminal.text and alive(pid) and len(model.requests) == 1
        terminal.send(ctrl("b") + ENTER)
        terminal.sees("Meanwhile.")
        assert model.requests[1].fresh.endswith("two\nlines")

        terminal.submit("/tasks")
        terminal.sees("Background tasks", "Slow tests", "running")
        terminal.send(ENTER)
        terminal.sees("early2", "Search")
        terminal.send(FOCUS_LOST)
        (project / "go").touch()
        terminal.sees("late3", "✓ Completed: Slow tests")
        terminal.until(lambda: "\x1b]9;CodeWave: ✓ Completed: Slow tests".encode() in terminal.raw)
        terminal.send(ctrl("c"))
        terminal.sees("They pass.")
        terminal.send(ctrl("c") * 2)
        assert terminal.exit_code() == 0
        terminal.until(lambda: terminal.restored)
    assert model.requests[-1].said("user").count("<task-notification>") == 1


def test_escape_spares_background_tasks_and_quitting_asks_about_them(project, model):
    model.script(
        call("Bash", command=FOREVER.format("background"), run_in_background=True),
        call("Bash", command=FOREVER.format("attached")),
        say(["Partial ", "never"]).held(threading.Event(), after=1),
    )
    with Terminal(*BYPASS, cwd=project, env={"NO_COLOR": "1", "COLORTERM": "truecolor"}) as terminal:
        terminal.submit("start")
        background, attached = (pid_in(terminal, project / name) for name in ("background", "attached"))
        terminal.send(ESC)
        terminal.sees("Cancelled")
        terminal.until(lambda: not alive(attached))
        terminal.submit("talk")
        terminal.sees("Partial")
        terminal.send(ESC)
        terminal.until(model.requests[2].hung_up.is_set)

        terminal.submit("/quit")
        terminal.sees("Quit with work running?")
        terminal.send(ESC)
        terminal.no_longer_sees("Quit with")
        assert alive(background)
        terminal.send(ctrl("q"))
        terminal.sees("Stop it and quit")
        terminal.send(DOWN + ENTER)
        assert terminal.exit_code() == 0
        assert not alive(background)
        colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", terminal.raw)
        assert colours and all(red == green == blue for red, green, blue in colours)


@pytest.mark.parametrize("ending", ["closed terminal", "SIGTERM", "kill -9", "kill -9 of the host"])
def test_no_command_outlives_the_app_and_the_conversation_comes_back(project, model, home, ending):
    if ending in ("closed terminal", "kill -9"):
        (home / "config.toml").write_text('tasks.on_exit = "stop"')
    model.script(
        call("Bash", command=FOREVER.format("background"), description="Watcher", run_in_background=True),
        call("Bash", command=f"setsid sh -c '{FOREVER.format('child')}' & {FOREVER.format('attached')}"),
    )
    with Terminal(*BYPASS, cwd=project) as terminal:
        terminal.submit("start them")
        pids = [pid_in(terminal, project / name) for name in ("background", "child", "attached")]
        if ending == "closed terminal":
            terminal.hang_up()
            assert terminal.exit_code() == 128 + signal.SIGHUP
        elif ending == "SIGTERM":
            terminal.signal(signal.SIGTERM)
            assert terminal.exit_code() == 128 + signal.SIGTERM
            terminal.until(lambda: terminal.restored)
        elif ending == "kill -9":
            terminal.signal(signal.SIGKILL)
        else:
            os.kill(*host_pids(home).values(), signal.SIGKILL)
            terminal.sees("process has died", "Enter resumes it", READY)
        wait_until(lambda: not any(map(alive, pids)))
        wait_until(lambda: not host_pids(home))
    if ending == "kill -9 of the host":
        with Terminal(cwd=project) as terminal:
            terminal.sees('A turn of "start them" was interrupted.')
        with Terminal("--continue", cwd=project) as terminal:
            terminal.sees("start them")
            with Terminal("--continue", cwd=project) as second:
                second.sees("start them")
                terminal.submit("what happened?")
                second.sees("what happened?", "Noted.")
            terminal.sees("Noted.")
            terminal.submit("/tasks")
            terminal.sees("Background tasks", "Watcher")
        assert model.requests[-1].said("user").count("<task-notification>") == 1


def test_a_task_kept_at_quit_is_mentioned_and_can_be_resumed_and_stopped(project, model, home):
    (home / "config.toml").write_text('tasks.on_exit = "keep"')
    # It ends by itself if the test fails before stopping it.
    model.script(
        call("Bash", command="echo $$ > pid; exec sleep 100", description="Build", run_in_background=True)
    )
    with Terminal(*BYPASS, cwd=project) as terminal:
        terminal.submit("long build")
        terminal.sees("Noted.")
        pid = pid_in(terminal, project / "pid")
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 0
        assert not host_pids(home)
    with Terminal("--resume", cwd=project) as terminal:
        terminal.sees("The kept task", "Resume a conversation", "long build")
        assert alive(pid)
        terminal.send(ENTER)
        terminal.sees("Noted.", "1 task running")
        terminal.send(ctrl("t"))
        terminal.sees("Background tasks", "Unkeep")
        terminal.send("s")
        terminal.sees("■ Killed: Build")
        assert not alive(pid)


def test_the_terminal_is_lent_to_a_command_an_editor_and_the_shell_while_work_goes_on(project, model):
    model.script(call("Bash", command="until [ -e go ]; do sleep 0.02; done", run_in_background=True))
    variables = {"EDITOR": "printf ' and more\\n' >>", "PS1": "outer$ "}
    with Terminal("--norc", "-i", program="bash", cwd=project, env=variables) as terminal:
        terminal.sees("outer$")
        terminal.submit(f"{PROGRAM} --permission-mode bypass")
        terminal.sees(READY)
        (app,) = psutil.Process(terminal.process.pid).children()
        terminal.submit("start")
        terminal.sees("Noted.")

        terminal.submit("/shell echo ask$((1 + 1)); read line; echo $line > got; exec sleep 300")
        terminal.sees("ask2")
        (project / "go").touch()
        terminal.until(lambda: "<task-notification>" in model.requests[-1].fresh)
        terminal.submit("17")
        assert pid_in(terminal, project / "got") == 17
        terminal.send(ctrl("c"))
        terminal.sees("ended with signal 2", "✓ Completed", READY)

        terminal.send("draft" + ctrl("g"))
        terminal.sees("› draft and more")

        terminal.send(ctrl("z"))
        terminal.until(lambda: app.status() == psutil.STATUS_STOPPED)
        terminal.sees("Stopped")
        subprocess.run([PROGRAM, "cancel"], cwd=project, check=True, capture_output=True)  # The host answers.
        terminal.submit("clear; fg")
        terminal.no_longer_sees("Stopped")
        terminal.sees("› draft and more", READY)
        terminal.send(ctrl("q"))
        wait_until(lambda: not alive(app.pid))


def test_a_crash_restores_the_terminal_and_only_detaches(project, model, tmp_path):
    model.script(call("Bash", command=FOREVER.format("pid")))
    (tmp_path / "faulty.py").write_text(
        "import sys\n"
        "from codewave.cli.main import main\n"
        "from codewave.tui.lifetime import Lifetime\n"
        "Lifetime.quit = lambda self: 1 / 0\n"
        "sys.exit(main())\n"
    )
    python = os.path.join(os.path.dirname(PROGRAM), "python")
    with Terminal(tmp_path / "faulty.py", *BYPASS, program=python, cwd=project) as terminal:
        terminal.submit("start")
        pid = pid_in(terminal, project / "pid")
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 1
        terminal.until(lambda: terminal.restored and b"ZeroDivisionError" in terminal.raw)
        assert b"locals" not in terminal.raw
    with Terminal("--continue", cwd=project) as terminal:
        terminal.sees(HINT)
        assert alive(pid)


def test_a_failed_start_says_why_and_restores_the_terminal(project, home):
    done = subprocess.run([PROGRAM], cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 2 and "needs a terminal" in done.stderr and not done.stdout
    (home / "config.toml").write_text("thme = 1")
    with Terminal(cwd=project) as terminal:
        assert terminal.exit_code() == 2
        terminal.sees("Did you mean theme?")
        assert terminal.restored
