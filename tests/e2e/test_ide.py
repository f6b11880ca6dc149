"""A piece of a day's work in the installed program, by keys alone."""

import re
import subprocess
import sys
import threading

from codewave.config import Folders
from tests.support.model_server import call, say
from tests.support.terminal import ENTER, ESC, PROGRAM, Terminal, ctrl
from tests.support.waiting import wait_until
from tests.tui.driven import ANSWERABLE, gated
from tests.tui.files.project import CART, CHECKS, END, FIX, FIXED, make_shop


def test_fix_approve_background_open_the_failure_edit_and_rewind(project, model):
    make_shop(project)
    cart, checks = project / "shop/cart.py", project / "tests/test_cart.py"
    model.script(
        call("Read", file_path="shop/cart.py"),
        call("Edit", **FIX),
        call(
            "Bash",
            command=gated("../go", f"{sys.executable} -m unittest tests/test_cart.py"),
            description="Tests",
        ),
        say("One test still fails."),
    )
    with Terminal("--allow", "Bash", cwd=project, size=(80, 24)) as terminal:
        terminal.submit("Fix the total")
        terminal.sees("17 +     return sum(item.price * item.count", ANSWERABLE)
        terminal.send(ENTER)
        terminal.sees("[Ctrl-B] Background")
        assert cart.read_text() == FIXED
        terminal.send(ctrl("b"))
        terminal.sees("1 task running")
        (project.parent / "go").touch()
        terminal.sees("One test still fails.")

        terminal.send(ctrl("t"))
        terminal.sees("Background tasks", "failed")
        terminal.send(ENTER)
        terminal.sees("line 11")
        terminal.send("o" + ENTER)
        terminal.sees("tests/test_cart.py:11:9")
        terminal.send(END + "\x7f" * 2 + "490)" + ctrl("s"))
        terminal.sees("Saved tests/test_cart.py")
        by_hand = CHECKS.replace(", 0)", ", 490)")
        assert checks.read_text() == by_hand

        terminal.send(ESC)
        terminal.no_longer_sees("Esc back")
        terminal.send("/rewind" + ENTER + ENTER)
        terminal.sees("Restore shop/cart.py", "Left out: ignored files")
        terminal.send(ENTER)
        terminal.sees("Rewound the conversation and the files", "› Fix the total")
        assert "One test still fails." not in terminal.text
        assert (cart.read_text(), checks.read_text()) == (CART, by_hand)
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 0


def test_no_pane_is_loaded_at_launch_and_another_terminal_can_cancel(project, model):
    report = (
        "import atexit, sys; from codewave.cli.main import main;"
        "atexit.register(lambda: open('loaded', 'w').write(str(list(sys.modules)))); main()"
    )
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    with Terminal("-c", report, program=sys.executable, cwd=project) as terminal:
        terminal.submit("hi")
        terminal.sees("Partial")
        subprocess.run([PROGRAM, "cancel"], cwd=project, check=True, capture_output=True)
        terminal.sees("interrupted here")
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 0
    loaded = (project / "loaded").read_text()
    assert set(re.findall(r"codewave\.tui\.files\.(\w+)", loaded)) == {"panes", "trusting"}
    assert "watchfiles" not in loaded and "textual.widgets._directory_tree" not in loaded


def test_editor_text_outlives_kill_9_though_the_typing_never_paused(project, model):
    (project / "a.txt").write_text("one\n")
    drafts = Folders.of(project).state / "unsaved"
    with Terminal(cwd=project) as terminal:
        terminal.submit("/open a.txt")
        terminal.sees("a.txt:1:1")
        terminal.send("kept ")

        def is_stored_after_another_key():
            terminal.send("x")
            return any("kept x" in file.read_text() for file in drafts.glob("*.json"))

        wait_until(is_stored_after_another_key)
        terminal.process.kill()
    assert {path.stat().st_mode & 0o777 for path in (drafts, *drafts.iterdir())} == {0o700, 0o600}
    with Terminal(cwd=project, size=(160, 30)) as terminal:
        terminal.sees("Your unsaved edits to a.txt were kept.", "1 ▎kept x")


def test_each_key_is_drawn_in_its_place_and_nowhere_else(project, model):
    def type_slowly(text):
        for end in range(1, len(text) + 1):
            terminal.send(text[end - 1])
            terminal.sees(text[:end])
        return [row for row in terminal.text.split("\n") if text[0] in row]

    (project / "long.py").write_text("".join(f"x{number} = 1  # \n" for number in range(1, 200)))
    with Terminal(cwd=project, size=(80, 24)) as terminal:
        terminal.sees("F1 help")
        assert type_slowly("жук") == ["  › жук"]
        terminal.send(ctrl("c"))
        terminal.submit("/open long.py:120")
        terminal.sees("long.py:120:1")
        terminal.send(END)
        (row,) = type_slowly("шмель")
        assert re.match(r" +120\W+x120 = 1  # шмель *\W?$", row)
        terminal.sees("x119 = 1", "x121 = 1")
