"""Real agents behind CodeWave. `run.sh` names this file to pytest, inside a network namespace."""

import os
import socket
import threading

import pytest

from codewave.events import Approval, CallProgress, Warned
from codewave.project.known_agents import KNOWN_AGENTS
from codewave.records import Reply, ToolResult
from tests.interop.agents.model import AgentsModel
from tests.interop.agents.programs import PROGRAMS, Codex, OpenCode
from tests.support.agents import opened, pid_of
from tests.support.model_server import call, say
from tests.support.waiting import alive, until

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    pytest.exit("These programs may run only where there is just loopback. Use `make interop`.", 2)


class Driver:
    def __init__(self, program, model):
        self.program, self.model = program, model
        self.questions, self.answer = [], "once"

    async def approve(self, request):
        self.questions.append((request.tool, request.subject))
        return Approval(self.answer)

    def send(self, *replies):
        self.questions.clear()
        self.talk.events.clear()
        self.model.replies.clear()
        self.model.replies.extend(replies)
        return self.talk.agent.send("Go on.")

    async def turn(self, *replies):
        outcome = await self.send(*replies)
        assert outcome.status == "completed", outcome
        await self.talk.agent.when_idle()
        assert self.warnings() == []
        return outcome.text

    def warnings(self):
        return [each.text for each in self.talk.seen(Warned) if "Read(private.txt) may not" not in each.text]

    async def escape(self):
        self.talk.agent.cancel()
        await self.talk.agent.when_idle()

    @property
    def call(self):
        return [call for reply in self.talk.records(Reply) for call in reply.calls][-1]

    @property
    def result(self):
        return self.talk.records(ToolResult)[-1]


@pytest.fixture(params=PROGRAMS, ids=lambda program: program.name)
async def agent(request, home, project):
    """Started by the command that the set-up saves."""
    program = request.param
    [command] = [known.command for known in KNOWN_AGENTS if known.name == program.name]
    with AgentsModel() as model:
        driver = Driver(program, model)
        agents = {program.name: {"command": command, "env": program.environment(home.parent, model.address)}}
        settings = {"permission_mode": "default", "deny": ["Bash(touch forbidden*)", "Read(private.txt)"]}
        async with opened(
            project, driver.approve, model=f"acp:{program.name}", agents=agents, **settings
        ) as talk:
            driver.talk = talk
            yield driver


async def test_a_prompt_approvals_and_denials(agent, project):
    run, write = agent.program.run, agent.program.write
    assert (await agent.turn(say(["Hello", " there."]))).endswith("Hello there.")
    assert "Go on." in agent.model.requests[-1]

    await agent.turn(run(command := "touch made && echo $((6 * 7))"))
    assert (agent.questions, agent.call.subject) == ([("Bash", command)], command)
    assert (project / "made").exists()
    assert agent.result.status == "ok" and "42" in agent.result.text

    await agent.turn(write(project / "new.txt", "one\n"))
    assert agent.questions == [("Edit", "new.txt")]
    assert (project / "new.txt").read_text() == "one\n"

    agent.answer = "deny"
    for refused in (run("touch refused"), write(project / "refused", "one\n")):
        await agent.turn(refused)
        assert (len(agent.questions), agent.result.status) == (1, "denied")

    agent.talk.handle.set_mode("bypass")
    await agent.turn(run("touch forbidden"))
    assert (agent.questions, agent.result.status) == ([], "denied")
    assert sorted(os.listdir(project)) == ["made", "new.txt"]


async def test_a_rule_against_reading(agent, project):
    for name in ("public", "private"):
        (project / f"{name}.txt").write_text(f"the {name} words\n")
        await agent.turn(agent.program.read(project / f"{name}.txt"))
        assert agent.questions == []
    assert "the public words" in agent.model.requests[-1]
    assert ("the private words" not in agent.model.requests[-1]) == agent.program.asks_to_read


@pytest.mark.parametrize("agent", [Codex()], indirect=True, ids=["codex"])
async def test_a_command_that_codex_does_not_ask_about_cannot_write(agent, project):
    await agent.turn(call("exec_command", cmd="touch unasked"))
    assert "Read-only file system" in agent.model.requests[-1]
    assert os.listdir(project) == []


@pytest.mark.parametrize("agent", [OpenCode()], indirect=True, ids=["opencode"])
async def test_opencode_starts_no_subagent_whose_question_would_hang(agent, project):
    delegation = call("task", description="A job", prompt="Touch it.", subagent_type="general")
    await agent.turn(delegation, agent.program.run("touch made"))
    assert (agent.questions, os.listdir(project)) == ([("Bash", "touch made")], ["made"])


async def test_plan_mode(agent, project):
    await agent.turn(say("Ready."))
    assert agent.program.planning not in agent.model.requests[-1]
    agent.talk.handle.set_mode("plan")
    for change in (agent.program.write(project / "planned", "one\n"), agent.program.run("touch planned")):
        await agent.turn(change)
        assert (agent.questions, os.listdir(project)) == ([], [])
    assert agent.program.planning in agent.model.requests[-1]
    assert "1. Touch it" in await agent.turn(say("<proposed_plan>\n1. Touch it\n</proposed_plan>"))

    agent.talk.handle.set_mode("default")
    await agent.turn(agent.program.run("touch planned"))
    assert (len(agent.questions), os.listdir(project)) == (1, ["planned"])


async def test_escape(agent, project):
    agent.send(say("Never.").held(gate := threading.Event()))
    await until(lambda: agent.model.requests)
    await agent.escape()
    gate.set()
    assert agent.warnings() == []

    agent.send(agent.program.run("echo $$ > job.pid; while :; do echo tick; sleep 0.1; done"))
    job = await pid_of(project, "job")
    if agent.program.streams_output:
        await until(lambda: any("tick\ntick" in event.text for event in agent.talk.seen(CallProgress)))
    await agent.escape()
    await until(lambda: not alive(job))
    assert agent.result.status == "interrupted"
    assert bool(agent.warnings()) != agent.program.stops_commands
    assert (await agent.turn(say("Back."))).endswith("Back.")
