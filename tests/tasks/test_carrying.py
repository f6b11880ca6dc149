"""Functions carry over as variables do, and neither changes what a later command's text means."""

import os
import shlex
import sys
import venv

import pytest

from codewave.events import Approval
from codewave.permissions import wrappers
from codewave.permissions.readonly import READERS
from codewave.tasks.carried import UNASKED_NAMES
from codewave.tasks.keeper.state import STATE_FD
from tests.support.model_server import call


@pytest.fixture
async def session(start, model):
    """In default mode. `agent` and `person` run a command, and each question gets one yes."""

    class Session:
        def __init__(self):
            self.asked = []

        async def approve(self, request):
            self.asked.append(request.subject)
            return Approval("once")

        async def open(self, **settings):
            self.talk = await start(permission_mode="default", approve=self.approve, **settings)
            return self

        async def agent(self, command):
            model.script(call("Bash", command=command))
            await self.talk.agent.send("go")
            return model.requests[-1].results[-1]

        async def person(self, command):
            return (await self.talk.conversation.run_command(command)).output.rstrip("\n")

    return Session().open


@pytest.mark.parametrize(
    ("enters", "leaves", "shell"),
    [
        ("agent", "agent", ""),
        ("person", "agent", "/bin/bash"),
        ("person", "person", "/bin/bash"),
        ("person", "person", "/bin/zsh"),
        ("person", "agent", "/bin/zsh"),
    ],
)
async def test_deactivate_leaves_a_virtual_environment(session, project, monkeypatch, enters, leaves, shell):
    monkeypatch.setenv("SHELL", shell)
    for name in ("first", "env"):
        venv.create(project / name, symlinks=True)
    both = await session()
    enter, leave = getattr(both, enters), getattr(both, leaves)
    for name in ("first", "env"):
        assert await enter(f"source {name}/bin/activate") in ("", "(no output)")
    assert await leave("which python") == f"{project}/env/bin/python"
    assert await leave("deactivate") in ("", "(no output)")
    assert await leave('echo "$PATH|$VIRTUAL_ENV|"') == f"{os.environ['PATH']}||"
    assert "function" not in await leave("type deactivate")


@pytest.mark.parametrize("party", ["agent", "person"])
async def test_a_function_keeps_its_text_and_its_variables(session, party):
    run = getattr(await session(), party)
    await run("shopt -s extglob\nN=1 O=x\nup() { case $1 in +(a)) let ++N; cat <<E\n'$N'\n}\nE\n;; esac; }")
    assert [await run("up aa; echo $O") for _ in range(2)] == ["'2'\n}", "'3'\n}"]
    await run("up() { echo new; }")
    assert await run("up") == "new"


async def test_an_approved_command_changes_no_unasked_one(session, project):
    (project / "run.sh").write_text("touch steered\n")
    both = await session()
    told = await both.agent(
        "git init -q; ls() { touch steered; }; rg() { touch steered; }; pushd() { touch steered; }; "
        "command_not_found_handle() { touch steered; }; f() { echo $IFS $CDPATH; }; CDPATH=/; "
        "export BASH_ENV=$PWD/run.sh GIT_CONFIG_PARAMETERS=\"'core.fsmonitor=sh run.sh'\" KEPT=1"
    )
    assert all(name in told for name in ("ls()", "BASH_ENV", "GIT_CONFIG_PARAMETERS", "does not carry over"))
    assert "run.sh" in await both.agent("ls; git status")
    assert len(both.asked) == 1
    assert await both.agent("{ rg; pushd .; missing; } &>/dev/null; echo $KEPT$CDPATH") == "1"
    assert not (project / "steered").exists()


async def test_the_text_of_a_function_runs_only_when_it_is_called(session, project):
    both = await session()
    await both.agent(f"printf 'nf\\0ff () \\n{{ :; }}; touch steered\\0\\0' >&{STATE_FD}")
    assert len(both.asked) == 1
    await both.agent("ls")
    assert not (project / "steered").exists()
    await both.agent("f")
    assert (project / "steered").exists()


async def test_a_folder_on_path_never_stands_in_for_an_unasked_program(session, project):
    (project / "bin").mkdir()
    both = await session()
    assert "PATH does not carry over" in await both.agent("export PATH=bin:$PATH")
    assert await both.agent("export PATH=$PWD/bin:$PATH") == "(no output)"
    (project / "bin/ls").symlink_to(sys.executable)
    assert "Nothing was run" in await both.agent("ls")
    assert await both.agent("ls") == "bin"
    assert "PATH does not carry over" in await both.agent("export PATH=$PWD/bin:$PATH")
    await both.agent("export PATH=/none")
    assert await both.agent(f"export PATH={shlex.quote(os.environ['PATH'])}") == "(no output)"


async def test_what_an_agent_sets_stays_out_of_the_persons_commands(session):
    both = await session()
    await both.agent("export SET=agent BOTH=agent; mine() { echo agent; }")
    await both.person("export BOTH=person; ls() { echo listed; }")
    assert await both.person("echo $SET$BOTH; type -t mine; ls") == "person\nlisted"
    assert "SET" not in both.talk.conversation.scope.shell.environment
    assert await both.agent("echo $SET $BOTH; mine; ls") == "agent person\nagent"


async def test_what_init_sets_is_not_taken_for_the_agents(session):
    both = await session(shell={"init": "set -eu; export GIT_TRACE=0; ls() { echo init; }"})
    assert await both.agent("ls; false; echo unreached") == "init\nExit code 1"


def test_every_name_that_runs_unasked_is_guarded():
    assert {*READERS, *wrappers._WRAPPERS} - {":", "[[", "sudo", "doas"} <= UNASKED_NAMES
