"""Follows docs/walk-through.md in a real shell and the real app. Only the model is scripted."""

import os
import shutil

from tests.manual.pages import examples
from tests.support.definitions import write
from tests.support.model_server import call, calls, say
from tests.support.terminal import ENTER, ESC, PROGRAM, Terminal, ctrl
from tests.tui.driven import ANSWERABLE

PAGE = "docs/walk-through.md"
F4 = "\x1bOS"
SIZE = (100, 24)
DOCSTRING = '    """The price of all items, in cents."""\n'


def edit(old, new, text):
    return calls(("Edit", {"file_path": "cart.py", "old_string": old, "new_string": new}), text=text)


REPLIES = (
    call("Read", file_path="cart.py"),
    edit("sum(price for", "sum(price * count for", "`total` ignores the count, at cart.py:2."),
    call("Bash", command="sh check.sh", description="Build and test"),
    say("The check passed. Two teas now cost 600."),
    edit("    return", DOCSTRING + "    return", "I'll say so."),
    say("The docstring is there."),
)


def shell_in(folder):
    """Its `sleep` lasts until the file `built` exists, so that nobody waits for the page's minute."""
    waiting = f"#!/bin/sh\nuntil test -e '{folder}/built'; do {shutil.which('sleep')} 0.05; done\n"
    write(folder / "bin/sleep", waiting).chmod(0o755)
    (folder / "bin/codewave").symlink_to(PROGRAM)
    path = f"{folder}/bin:{os.environ['PATH']}"
    env = {"PATH": path, "PS1": "$ ", "GIT_PAGER": "cat", "COLORTERM": "truecolor"}
    return Terminal("--norc", program="bash", cwd=folder, size=SIZE, env=env)


def walk(shell, folder, model):
    """Yields a caption at each moment that is worth seeing."""
    make, start, come_back, look = examples(PAGE, "sh")
    prompt, leave, comment, message = examples(PAGE, "text")
    model.script(*REPLIES)

    def allow(*texts):
        shell.sees(ANSWERABLE, *texts)
        shell.send(ENTER)

    shell.send_at_once(f"{make}\nclear\n{start}\n")
    shell.sees("F1 help")
    shell.send(prompt)
    shell.sees(prompt)
    yield "Ask for a fix"
    shell.send(ENTER)
    shell.sees(ANSWERABLE, "price * count")
    yield "Edits and commands ask first"
    allow()
    allow("Allow Bash?")
    shell.sees("Building", "[Ctrl-B]")
    yield "The check is slow"
    shell.send(ctrl("b"))
    shell.sees("1 task running")
    shell.no_longer_sees("Working")
    yield "Ctrl-B sends it to the background, and the prompt is yours again"
    shell.send(ctrl("t"))
    shell.sees("Background tasks")
    shell.send(ENTER)
    shell.sees("sh check.sh", ".log")
    shell.send(ESC)
    shell.no_longer_sees(".log")
    shell.send(ESC)
    shell.no_longer_sees("Background tasks")

    shell.submit(leave)
    shell.until(lambda: b"codewave attach" in shell.raw, "the way back")
    listing, attach = come_back.splitlines()
    shell.send_at_once(f"clear\n{listing}\n")
    shell.sees(f"$ {listing}", "running", "Build and test")
    shell.until(lambda: shell.text.rstrip().endswith("$"), "the shell's prompt")
    shell.send(attach)
    shell.sees(f"$ {attach}")
    yield "Leave with /detach, or close the terminal: the work goes on"
    shell.send(ENTER)
    shell.sees("1 task running", "ignores the count")
    yield "Come back"
    (folder / "built").touch()
    shell.sees("Completed", "The check passed")
    shell.no_longer_sees("Working")
    yield "A notice tells you and the agent of the end"

    shell.send(F4)
    shell.sees("Changes in this session", "price * count")
    shell.send("nc")
    shell.sees("Comment")
    shell.submit(comment)
    shell.sees("1 comment")
    yield "F4 reviews the change, and your comments go to the agent"
    shell.send(ctrl("s"))
    shell.no_longer_sees("1 comment")
    shell.send(ESC)
    allow("in cents")
    shell.sees("The docstring is there.")
    shell.send(F4)
    shell.sees("Changes in this session", "in cents")
    shell.send("a")
    shell.sees("staged")
    shell.send("C")
    shell.sees("Ctrl-D")
    shell.send(message)
    shell.sees(message)
    yield "Stage and commit"
    shell.send(ctrl("s"))
    shell.sees("Committed")
    shell.send(ctrl("q"))
    shell.until(lambda: shell.raw.rfind(b"\x1b[?1049l") > shell.raw.rfind(b"\x1b[?1049h"), "the app's end")
    shell.until(lambda: shell.raw.endswith(b"$ "), "the shell's prompt")
    shell.send_at_once(f"clear\n{look}\n")
    shell.sees(message, "1 file changed", "Ran 1 test", "OK")
