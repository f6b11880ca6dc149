"""A project that moves, and a terminal that cannot draw."""

import subprocess

import pytest

from codewave.config import Folders
from codewave.permissions.rulebook import approvals_file
from codewave.project.trust import is_trusted, remember_trust
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.terminal import PROGRAM, Terminal
from tests.support.waiting import PATIENCE, wait_until


def printed(folder, *arguments):
    return subprocess.run(
        [PROGRAM, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def shows(terminal, text):
    terminal.until(lambda: text in terminal.text, text)


@pytest.mark.parametrize("arguments", [(), ("tasks",), ("sessions",)])
def test_a_dumb_terminal_gets_a_message(project, model, arguments):
    with Terminal(*arguments, cwd=project, env={"TERM": "dumb"}) as terminal:
        assert terminal.process.wait(PATIENCE) == 2
        wait_until(lambda: b"TERM=dumb" in terminal.raw, "the message")
    assert b"\x1b" not in terminal.raw


def test_a_conversation_follows_its_renamed_project(project, model):
    write(project / ".codewave/config.toml", 'permission_mode = "bypass"')
    remember_trust(before := Folders.of(project))
    write(approvals_file(before, ""), '{"version": 1}')
    moved = project.with_name("renamed")
    model.script(call("Write", file_path="a.txt", content="one"), say("Written."))
    with Terminal(cwd=project) as terminal:
        terminal.submit("first")
        shows(terminal, "Written.")
        terminal.submit(f"!mv {project} {moved}; echo $((6 * 7))x")
        shows(terminal, "42x")
        model.script(call("Bash", command="pwd; touch b.txt"), call("Read", file_path="a.txt"), say("Seen."))
        terminal.submit("second")
        shows(terminal, "Seen.")
    assert model.requests[-2].results[-1] == str(moved) and model.requests[-1].results[-1] == "1\tone"
    assert f"moved from {project} to {moved}" in model.requests[-3].fresh
    assert is_trusted(after := Folders.of(moved)) and approvals_file(after, "").exists()
    assert not project.exists()


def test_a_session_is_resumed_where_its_project_went(project, model):
    model.script(call("Write", file_path="a.txt", content="one"), say("Written."))
    printed(project, "-p", "first", "--permission-mode", "accept-edits")
    [session] = (log.parent.name for log in Folders.of(project).sessions.glob("*/session.jsonl"))
    (other := project.with_name("other")).mkdir()
    assert f"It belongs to {project}." in printed(other, "-p", "lost", "--resume", session).stderr

    model.script(say("Here."))
    assert (
        printed(project.rename(project.with_name("second")), "-p", "go", "--resume", session).stdout
        == "Here.\n"
    )
    third = project.with_name("second").rename(project.with_name("third"))
    with Terminal("--resume", session, cwd=third) as terminal:
        shows(terminal, "Here.")
    journal = (Folders.of(third).sessions / session / "checkpoints/journal.jsonl").read_text()
    assert f"{third}/a.txt" in journal and str(project) not in journal


def test_a_session_whose_folder_is_gone_enters_another_project_only_when_told_to(project, model):
    write(project / "README.md", "Ours")
    model.script(call("Read", file_path="README.md"), say("Read."))
    printed(project, "-p", "first")
    [session] = Folders.of(project).sessions.glob("*/session.jsonl")
    name, away = session.parent.name, project.rename(project.with_name("unmounted"))
    write((other := project.with_name("other")) / "README.md", "Theirs")
    assert f"codewave sessions move {name}" in printed(other, "-p", "lost", "--resume", name).stderr
    with Terminal("--resume", name, cwd=other) as terminal:
        shows(terminal, "recognised")
    assert session.exists() and len(model.requests) == 2

    away.rename(project)
    for folder in (other, project):
        assert f"now belongs to {folder}." in printed(folder, "sessions", "move", name).stdout
        assert printed(folder, "-p", "go", "--resume", name).stdout == "Noted.\n"
