"""`!command` runs in the person's own shell, with its aliases and functions."""

import asyncio

import pytest

from codewave.tasks import rc_files
from codewave.tasks.scope import ShellCommand
from tests.support.model_server import call
from tests.support.waiting import alive, number_in, until

GUARD = "case $- in *i*) ;; *) return;; esac\n"
GREET = "WHO=you\nalias greet='hello there'\nhello() { echo \"hello $WHO $*\"; }\n"


@pytest.fixture(params=["bash", "zsh"])
def rc(request, home, monkeypatch):
    monkeypatch.setenv("SHELL", f"/bin/{request.param}")
    return home.parent / f".{request.param}rc"


async def output_of(talk, command):
    return (await talk.conversation.run_command(command)).output


@pytest.mark.parametrize(
    "mishap",
    ["", "echo Welcome; echo warning >&2; read answer; exec sleep 300\nfalse; exit", "sleep 300 & cd /"],
    ids=["plain", "prints, reads and execs", "leaves a child"],
)
async def test_aliases_and_functions_are_known(start, rc, project, mishap):
    rc.write_text(f"{GUARD}{mishap}\n{GREET}export PAGER=less PATH=/first:$PATH\n")
    talk = await start()
    assert (
        await output_of(talk, "greet; echo $PWD $PAGER ${PATH##*:}")
        == f"hello you there\n{project} cat /first\n"
    )
    assert talk.tasks == []


@pytest.mark.parametrize("text", [f"sleep 300\n{GREET}", f"{GREET}while :; do sleep 300; done\n"], ids=len)
async def test_a_file_that_hangs_is_named_and_costs_time_once(start, rc, monkeypatch, text):
    monkeypatch.setattr(rc_files, "READ_SECONDS", 0.5)
    rc.write_text(text)
    talk = await start()
    first = await output_of(talk, "greet")
    assert f"{rc} took more than" in first and "hello you there" in first
    assert await output_of(talk, "greet") == "hello you there\n"


async def test_a_stop_ends_the_reading_and_runs_nothing(start, rc, project):
    rc.write_text(f"sh -c 'echo $$ > {project}/pid; exec sleep 300'\n")
    talk = await start()
    running = asyncio.create_task(talk.conversation.run_command("touch ran"))
    await until(lambda: (project / "pid").exists() and (project / "pid").read_text())
    talk.conversation.cancel()
    assert (await running).task.status == "killed"
    await until(lambda: not alive(number_in(project / "pid")))
    assert not (project / "ran").exists()


async def test_a_changed_file_is_read_again(start, rc):
    talk = await start()
    assert "not found" in await output_of(talk, "greet")
    rc.write_text(GREET)
    assert await output_of(talk, "greet") == "hello you there\n"


async def test_the_exit_code_folder_and_exports_are_kept(start, rc):
    talk = await start()
    assert (await talk.conversation.run_command("cd /usr; export A='x y'; exit 3")).task.exit_code == 3
    assert await output_of(talk, 'echo "$PWD $A"') == "/usr x y\n"


async def test_nothing_of_it_reaches_the_agent(start, model, rc):
    rc.write_text(f"{GREET}alias echo='echo rc'\nexport FROM_RC=1\n")
    talk = await start(shell={"init": "shopt -s expand_aliases\nalias pwd='printf init'"})
    assert await output_of(talk, "echo $FROM_RC; pwd") == "rc 1\ninit"
    model.script(call("Bash", command='echo "[$FROM_RC]"; cd /; pwd; type -t hello greet'))
    await talk.agent.send("go")
    assert model.requests[-1].results[-1] == "[]\n/\nExit code 1"


async def test_only_the_person_runs_a_command_again_with_aliases(start, rc):
    rc.write_text("alias true=false\n")
    talk = await start()
    scope = talk.conversation.scope
    first = scope.start_command(ShellCommand("true", background=True))
    await first.ended()
    for approved, status in (True, "failed"), (False, "completed"):
        again = scope.find((await talk.conversation.tasks.run_again(first.id, approved=approved)).id)
        await again.ended()
        assert again.state.status == status
