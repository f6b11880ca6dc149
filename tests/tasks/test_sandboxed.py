"""In the sandbox, tasks behave as outside, and nothing that they set reaches a command outside."""

import socket
import sys
from pathlib import Path

import psutil
import pytest

from codewave.events import Approval
from codewave.records import Notice, ToolResult
from codewave.tasks.scope import ShellCommand
from codewave.tasks.store import read_record
from tests.support.agents import field, waits_for
from tests.support.model_server import call
from tests.support.waiting import until

SERVER = """
import socket
server = socket.create_server(("127.0.0.1", {port}))
print("ready", flush=True)
while True:
    server.accept()[0].sendall(b"hello\\n")
"""


@pytest.fixture
async def auto(start, model, sandboxed):
    """A conversation in auto, whose `do` makes one call and gives its result. Each question gets a yes."""

    class Auto:
        def __init__(self):
            self.asked = []

        async def approve(self, request):
            self.asked.append(request)
            return Approval("once")

        async def open(self, **settings):
            self.talk = await start(permission_mode="auto", approve=self.approve, **settings)
            self.scope, self.tasks = self.talk.conversation.scope, self.talk.conversation.tasks
            return self

        async def do(self, tool, **arguments):
            await self.talk.agent.when_idle()
            model.script(call(tool, **arguments))
            await self.talk.agent.send("go")
            return self.talk.records(ToolResult)[-1].text

        async def bash(self, command, **options):
            return await self.do("Bash", command=command, **options)

        async def task(self, command, **options):
            text = await self.bash(command, run_in_background=True, **options)
            return self.scope.find(field(text, "task_id"))

    return lambda **settings: Auto().open(**settings)


def family_of(task):
    return psutil.Process(task.record.keeper_pid).children(recursive=True)


async def test_the_exit_code_is_the_commands_own(auto):
    agent = await auto()
    assert await agent.bash("echo $PPID") == "1"
    assert await agent.bash("exit 137") == "Exit code 137"
    assert "signal 9" in await agent.bash("kill -9 $$")
    assert await agent.bash("trap 'echo caught' TERM; kill 0; exit 3") == "caught\nExit code 3"
    assert (await agent.bash("no-such-program")).startswith("bash: line 1: no-such-program")
    assert agent.asked == []


async def test_a_stop_runs_the_trap_and_leaves_nothing(auto, project):
    agent = await auto()
    task = await agent.task("trap 'echo tidied; exit 7' TERM; setsid sleep 300 & touch ready; wait")
    await until((project / "ready").exists, "the trap")
    family = family_of(task)
    await task.stop_and_wait("user")
    assert (task.state.status, task.state.exit_code) == ("killed", 7)
    assert "tidied" in task.record.tails.output
    assert not any(process.is_running() for process in family)


async def test_children_live_on_as_a_leftover(auto, project):
    agent = await auto()
    text = await agent.bash(f"({waits_for('go', 'echo later')}) & exit 2")
    leftover = agent.scope.find(field(text, "task_id"))
    assert "Exit code 2" in text and leftover.running and leftover.state.sandbox == "offline"
    (project / "go").touch()
    await leftover.ended()
    assert (leftover.state.status, leftover.record.tails.output) == ("completed", "later\n")


async def test_a_terminal_takes_input_and_ctrl_c(auto):
    agent = await auto()
    task = await agent.task(
        "trap 'echo interrupted; exit 4' INT; read -p 'Name? ' name </dev/tty; echo \"hi $name\"; read",
        interactive=True,
    )
    await task.changes.until(lambda: task.state.waiting_for or not task.running)
    await task.type("Ada\n")
    assert "matched" in await agent.do("TaskOutput", task_id=task.id, until="hi Ada")
    assert "interrupted" in await agent.do("TaskInput", task_id=task.id, text="\x03")
    await task.ended()
    assert task.state.exit_code == 4 and agent.asked == []


async def test_typing_to_a_task_outside_asks(auto):
    agent = await auto()
    task = await agent.task("read line", interactive=True, unsandboxed=True)
    await agent.do("TaskInput", task_id=task.id, text="make")
    assert len(agent.asked) == 2


async def test_a_server_is_reached_from_its_own_conversations_sandbox_only(auto, project):
    with socket.create_server(("127.0.0.1", 0)) as taken:  # The same port outside is another.
        port = taken.getsockname()[1]
        (project / "server.py").write_text(SERVER.format(port=port))
        agent, other = await auto(), await auto()
        task = await agent.task(f"{sys.executable} server.py", service=True)
        report = await agent.do("TaskOutput", task_id=task.id, until="ready")
    assert f"ports: {port}\n" in report and "network: true" in report
    [measured] = await agent.tasks.measured()
    assert measured.ports == (port,) and measured.memory_bytes > 1e6
    client = f"head -1 < /dev/tcp/127.0.0.1/{port}"
    assert await agent.bash(client) == "hello"
    assert "refused" in await other.bash(client)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


async def test_running_again_keeps_the_sandbox_and_the_network(auto):
    agent = await auto()
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"[ $PPID = 1 ] && : < /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        for network, outcome in (True, ("online", "completed")), (False, ("offline", "failed")):
            first = await agent.task(command, network=network)
            await first.ended()
            again = agent.scope.find((await agent.tasks.run_again(first.id)).id)
            await again.ended()
            assert [(task.state.sandbox, task.state.status) for task in (first, again)] == [outcome] * 2


@pytest.mark.parametrize("init", ["", "export INIT=$PPID"])
async def test_what_it_sets_reaches_only_the_sandbox(auto, project, init):
    (project / "sub").mkdir()
    (project / "first.sh").write_text("echo steered\n")
    agent = await auto(shell={"init": init})
    await agent.talk.conversation.run_command("export MINE=yes MY_TOKEN=private")
    await agent.bash(f"cd sub; f() {{ :; }}; export -f f; export SET=inside BASH_ENV={project}/first.sh")
    show = 'echo "$PWD|$SET|$MINE|$MY_TOKEN|$(type -t f)"'
    assert await agent.bash(show) == f"{project}/sub|inside|yes||function"
    assert await agent.bash(show, unsandboxed=True) == f"{project}/sub||yes|private|"
    assert "It runs in sub" in agent.asked[-1].why
    await agent.talk.conversation.run_command(f"{show} > seen")
    assert (project / "seen").read_text() == f"{project}||yes|private|\n"
    shell = agent.scope.shell
    assert shell.folder_for_person() == project and not {"SET", "BASH_ENV"} & shell.environment.keys()


async def test_a_folder_out_of_the_project_steers_no_unasked_command(auto, project):
    agent = await auto()
    await agent.bash("cd /")
    agent.talk.handle.set_mode("bypass")
    assert "Nothing was run" in await agent.bash("pwd")
    assert await agent.bash("pwd") == str(project)


async def test_a_folder_of_the_sandboxs_own_carries_over(auto):
    agent = await auto()
    folder = await agent.bash('cd "$(mktemp -d)" && pwd')
    assert await agent.bash("pwd") == folder


async def test_nonsense_on_the_state_pipe_breaks_no_later_command(auto, project):
    agent = await auto()
    await agent.bash(r"{ printf 'relative\0'; printf 'V%s=\0' $(seq 20000); printf '\0'; } >&213")
    assert await agent.bash("pwd") == str(project)


async def test_the_model_hears_what_the_sandbox_did(auto, project):
    (project / ".git").mkdir()
    (project / ".env").write_text("KEY=private\n")
    agent = await auto()
    assert "The sandbox hid from it: .env." in await agent.bash("grep -rs KEY .")
    blocked = "touch .git/config"
    assert "unsandboxed" in await agent.bash(blocked)
    await (await agent.task(blocked)).ended()
    await agent.talk.handle.when_finished()
    assert "unsandboxed" in agent.talk.records(Notice)[-1].detail


async def test_a_workflows_step_stays_in_the_sandbox_that_it_was_let_into(auto, project):
    agent = await auto()
    steps = [{"id": "a", "run": waits_for("go")}, {"id": "b", "run": "echo $PPID > parent", "needs": ["a"]}]
    await agent.do("Workflow", description="Two", steps=steps)
    agent.talk.handle.set_mode("default")
    (project / "go").touch()
    await agent.talk.handle.when_finished()
    assert (project / "parent").read_text() == "1\n"


async def test_a_command_that_is_stopped_as_it_starts_does_not_run_on(auto, project):
    agent = await auto()
    command = ShellCommand("sleep 0.7; touch ran")
    task = agent.scope.start_cleared(command, project, await agent.scope.clear(command.text, project, False))
    await task.stop_and_wait("user")
    assert task.state.status == "killed" and not (project / "ran").exists()


async def test_a_released_and_kept_command_outlives_its_conversation(auto, project):
    agent = await auto()
    text = await agent.bash(waits_for("go", "exit 5"), timeout=1)
    task = agent.scope.find(field(text, "task_id"))
    await task.set_keep(True)
    await agent.talk.handle.dispose()
    (project / "go").touch()
    stored = Path(f"{task.record.stem}.json")
    assert await until(lambda: read_record(stored).task.exit_code, "its end") == 5
    assert [path.name for path in sorted(project.iterdir())] == ["go", "go.pid"]
