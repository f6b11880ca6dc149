"""In a real terminal, no stray key does harm, and no typed text is lost."""

import signal
import sys
import threading

import pytest

from codewave.config import Folders
from codewave.tui.prompt.unsent_store import unsent_folder
from tests.support.hosts import host_pids
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, UP, Terminal, ctrl, pasted
from tests.support.waiting import alive, number_in, wait_until

READY = "F1 help"
# The app, with its early prompt on screen until the test makes the file `go`.
HELD_START = """
import os, sys, time
from codewave.cli.main import main
from codewave.tui import launch
run_app = launch.run_app
def held(*arguments, **options):
    while not os.path.exists("go"):
        time.sleep(0.005)
    return run_app(*arguments, **options)
launch.run_app = held
sys.exit(main())
"""


def stored(project):
    return "".join(path.read_text() for path in unsent_folder(Folders.of(project)).glob("*.json"))


def test_alt_keys_stop_nothing_and_escape_does(project, model):
    model.script(call("Bash", command="echo $$ > pid; exec sleep 300"))
    with Terminal("--permission-mode", "bypass", cwd=project) as terminal:
        terminal.submit("start")
        pid = terminal.until(lambda: number_in(project / "pid"))
        terminal.pause()
        for key in (".", "é", "\x7f", UP, "[99z", "\x03", ENTER):
            terminal.send_at_once(ESC + key)
        terminal.send("still here")
        terminal.sees("still here", "Working")
        assert alive(pid) and "Cancelled" not in terminal.text
        terminal.send(ESC)
        terminal.until(lambda: not alive(pid))


def test_lines_pasted_without_brackets_stay_in_the_box(project, model):
    with Terminal(cwd=project) as terminal:
        terminal.sees(READY)
        for number, end in enumerate(("\r", "\n", "\r\n")):
            for line in ("one", "!touch x", f"last{number}"):
                terminal.send_at_once(line + end)
            terminal.sees(f"last{number}")
        assert not model.requests
        terminal.send(pasted("end") + ENTER)
        terminal.sees("Noted.")
    assert model.requests[0].fresh == "".join(f"one\n!touch x\nlast{n}\n" for n in range(3)) + "end"
    assert not (project / "x").exists()


def test_before_the_app_has_loaded_a_line_submits_and_a_paste_does_not(project, model):
    with Terminal("-c", HELD_START, program=sys.executable, cwd=project) as terminal:
        terminal.sees("›")
        terminal.submit("typed")
        terminal.pause()
        terminal.send_at_once("one\r!touch x\rthree\r")
        (project / "go").touch()
        terminal.sees("Noted.", "› one", "!touch x", "three")
    assert [request.fresh for request in model.requests] == ["typed"] and not (project / "x").exists()


@pytest.mark.parametrize("ending", ["closed terminal", "kill -9"])
def test_unsent_text_is_back_and_keys_typed_at_launch_do_not_send_it(project, model, home, ending):
    (home / "config.toml").write_text('tasks.on_exit = "stop"')
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    with Terminal(cwd=project) as terminal:
        terminal.submit("sent")
        terminal.sees("Partial")
        terminal.send("queued" + ENTER + "see " + pasted("long " * 3000) + " please")
        terminal.sees("please")
        if ending == "kill -9":
            terminal.until(lambda: "please" in stored(project))
            terminal.signal(signal.SIGKILL)
    wait_until(lambda: not host_pids(home))
    with Terminal("--continue", cwd=project) as terminal:
        terminal.submit("fresh")
        terminal.sees("Noted.", "› queued", "see [Text #1: 15,000 characters] please")
        terminal.send(ENTER)
        terminal.until(lambda: len(model.requests) == 3)
    assert [r.fresh for r in model.requests[1:]] == ["fresh", f"queued\nsee {'long ' * 3000} please"]
    assert not stored(project)


def test_what_an_outside_editor_has_saved_outlasts_the_terminal(project, model):
    editor = "f() { echo ' and more' >> \"$1\"; exec sleep 300; }; f"
    with Terminal(cwd=project, env={"EDITOR": editor}) as terminal:
        terminal.sees(READY)
        terminal.send("draft" + ctrl("g"))
        terminal.until(lambda: "draft and more" in stored(project))
    assert "draft and more" in stored(project)


def test_what_is_unsaved_is_printed_once_the_screen_is_gone(project, model, home):
    for name in ("unsent", "projects"):
        (home / name).touch()
    with Terminal(cwd=project) as terminal:
        terminal.submit("hello")
        terminal.sees("Noted.")
        terminal.send("my draft" + ctrl("q"))
        terminal.sees("Quit with something unsaved?", "Your unsent prompt is not saved")
        terminal.send(DOWN + ENTER)
        assert terminal.exit_code() == 0
        terminal.until(lambda: terminal.restored and terminal.raw.endswith(b"my draft\r\n"))
        assert terminal.raw.rpartition(b"\x1b[?1049l")[2].count(b"codewave: ") == 2
