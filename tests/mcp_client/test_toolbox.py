import json
import os
import shutil
import subprocess

from codewave import Workspace
from tests.mcp_client.connected import PAGED_SERVER
from tests.support.model_server import call, calls, say
from tests.support.waiting import PATIENCE, alive, number_in, until

MANY = [f"job_{number:03}" for number in range(300)]


def server(*tools, **env):
    return {"command": [*PAGED_SERVER, *tools], "env": env}


def names(tools):
    return [f"mcp__big__{tool}" for tool in tools]


def prefix(request):
    return request.system, request.body["tools"]


async def test_many_tools_go_by_name_and_are_loaded_within_the_providers_limit(model, project):
    mcp = {"big": server(*MANY), "small": server("a", INSTRUCTIONS="Call a first.")}
    loads = [call("LoadTools", names=names(MANY[start : start + 50])) for start in range(50, 300, 50)]
    model.script(
        call("LoadTools", search="job 007"),
        call("LoadTools", names=names(["job_007", "job_008", "nothing"])),
        calls(("mcp__big__job_007", {}), ("mcp__big__job_008", {})),
        call("LoadTools", names=names(MANY)),
        *loads,
        say("Done."),
    )
    rules = {"allow": ["mcp__big"], "deny": ["mcp__big__job_008"]}
    async with Workspace.open(project, mcp=mcp, **rules) as workspace:
        await workspace.mcp.settled(PATIENCE)
        await (await workspace.create_agent()).agent.send("Work")
    first, last = model.requests[0], model.requests[-1]
    assert first.tools[-2:] == ["LoadTools", "mcp__small__a"]
    assert "Instructions from the MCP server small:\nCall a first." in first.system
    assert ", ".join(names(MANY)) in first.system
    assert len(json.dumps(first.body)) < 25_000

    found, loaded, called, denied, too_many, *_, latest = last.results
    assert found.startswith("mcp__big__job_007: ")
    assert "There is no tool mcp__big__nothing." in loaded
    assert model.requests[2].tools == [*first.tools, *names(["job_007", "job_008"])]
    assert (called, "mcp__big__job_008" in denied) == ("called job_007", True)
    assert ("Load fewer" in too_many, "Unloaded to make room" in latest) == (True, True)
    assert max(len(request.tools) for request in model.requests) <= 128
    assert {"mcp__small__a", *names(MANY[250:])} <= set(last.tools)
    assert last.system == first.system
    assert "job_" not in last.said("user")


async def test_the_prefix_outlasts_late_servers_a_death_and_a_resume(model, project):
    (project / "go").touch()
    mcp = {
        "early": server("a", WAITS_FOR="go"),
        "late": server("b", WAITS_FOR="later", INSTRUCTIONS="Be brief."),
    }
    model.script(say("1"), say("2"), call("LoadTools", names="mcp__late__b"), say("3"), say("4"), say("5"))
    async with Workspace.open(project, mcp=mcp, allow=["mcp__late"]) as workspace:
        early, late = workspace.mcp
        agent = (await workspace.open_conversation()).agent
        await early.settled()
        await agent.send("One")
        (project / "later").touch()
        await late.settled()
        await agent.send("Two")
        assert prefix(model.requests[1]) == prefix(model.requests[0])
        assert "Be brief." in model.requests[1].fresh
        assert "mcp__late__b" in model.requests[1].fresh
        await agent.send("Three")
        os.kill(number_in(project / "server.pid"), 9)
        await until(lambda: "failed" in (early.state, late.state))
        await agent.send("Four")
    for name in ("go", "later"):
        (project / name).unlink()
    async with Workspace.open(project, mcp=mcp, allow=["mcp__late"]) as workspace:
        agent = (await workspace.open_conversation(agent.session.id)).agent
        await agent.send("Five")
        for name in ("go", "later"):
            (project / name).touch()
        await workspace.mcp.settled(PATIENCE)
        model.script(call("mcp__late__b"), say("6"))
        await agent.send("Six")
    assert model.requests[3].tools[-2:] == ["mcp__early__a", "mcp__late__b"]
    assert all(prefix(request) == prefix(model.requests[3]) for request in model.requests[4:])
    assert model.requests[-1].results[-1] == "called b"
    assert model.requests[-1].said("user").count("Be brief.") == 1


async def test_a_fork_has_the_tools_that_were_loaded(model, project):
    model.script(call("LoadTools", names=names(["job_040"])), say("1"), say("2"))
    async with Workspace.open(project, mcp={"big": server(*MANY[:50])}) as workspace:
        await workspace.mcp.settled(PATIENCE)
        conversation = await workspace.open_conversation()
        await conversation.agent.send("Load")
        fork = await workspace.open_conversation(await conversation.fork(workspace.folders))
        await fork.agent.send("Go on")
    assert prefix(model.requests[2]) == prefix(model.requests[1])


async def test_a_worktree_has_its_own_commands_which_end_with_it(model, project):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@invalid"]
    (project / ".gitignore").write_text("server.pid\nbin\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], cwd=project, check=True)
    (project / "bin").mkdir()
    shutil.copy(PAGED_SERVER[-1], project / "bin/ignored.py")
    mcp = {"trial": {"command": [*PAGED_SERVER[:-1], "bin/ignored.py", "a"]}}
    model.script(call("mcp__trial__a"), say("Done."))
    async with Workspace.open(project, mcp=mcp, allow=["mcp__trial"], worktree="side") as workspace:
        handle = await workspace.create_agent()
        [conversation] = workspace.conversations
        await workspace.mcp_desk(conversation).servers.settled(PATIENCE)
        await handle.agent.send("Call it")
        assert model.requests[1].results == ["called a"]
        pid = number_in(conversation.place.root / "server.pid")
        assert (alive(pid), (project / "server.pid").exists()) == (True, False)
        await handle.dispose()
        assert not alive(pid)
