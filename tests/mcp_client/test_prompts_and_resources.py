import asyncio

import pytest

from codewave import Workspace
from codewave.errors import ToolError, UsageError
from codewave.events import Warned
from codewave.mcp.offer import Prompt
from codewave.mcp.prompt_arguments import read_arguments
from codewave.protocol.mcp import CompleteArgument, ListResources, Resource
from codewave.protocol.requests import Cancel, Submit, WhenFinished
from tests.mcp_client.connected import SDK_SERVER
from tests.support.model_server import say
from tests.support.waiting import until
from tests.tui.driven import ENTER, driven

MCP = {"my docs": {"command": SDK_SERVER}}


async def test_prompts_and_resources_reach_the_model(model, project):
    (project / ".env").write_text("PASSWORD=hunter2")
    model.script(say("1"), say("2"))
    events = []
    async with Workspace.open(project, mcp=MCP) as workspace:
        client = await workspace.connect(events.append)
        review = await until(lambda: client.snapshot.own_commands.get("mcp__my_docs__review"))
        assert (review.summary, review.argument) == ("Review a branch", "branch [focus]")
        assert await client.request(CompleteArgument("/mcp__my_docs__review ma")) == ("main",)
        assert await client.request(CompleteArgument("/mcp__my_docs__review main sa")) == ('"safety first"',)
        assert await client.request(CompleteArgument("/mcp__my_docs__review focus=sp")) == ("focus=speed",)
        with pytest.raises(UsageError, match="needs branch"):
            await client.request(Submit("/mcp__my_docs__review focus=speed"))
        await client.request(Submit("/mcp__my_docs__review main what's slow"))
        await client.request(WhenFinished())
        assert "Review main for what's slow." in model.requests[0].fresh
        assert "hunter2" not in model.requests[0].fresh

        listed = Resource("my_docs:note://today", "Plans"), Resource("my_docs:issue://{number}", "issue")
        assert await client.request(ListResources()) == listed
        await client.request(
            Submit("See @my_docs:note://today, @my_docs:no://such @x:y://z (@my_docs:issue://7).")
        )
        await client.request(WhenFinished())
        assert "[Attached: my_docs:note://today]\nWater the ferns." in model.requests[1].fresh
        assert "[Attached: my_docs:issue://7]\nIssue 7 is open." in model.requests[1].fresh
        warned = [event.text.split()[0] for event in events if isinstance(event, Warned)]
        assert warned == ["@.env", "@my_docs:no://such"]

        alone = await workspace.connect(events.append, asks=False)
        with pytest.raises(ToolError, match="nobody is here to answer"):
            await alone.request(Submit("/mcp__my_docs__greet"))

        slow = asyncio.create_task(client.request(Submit("/mcp__my_docs__slow")))
        await until((project / "asked").exists)
        assert await client.request(Cancel())
        await slow
        assert list(client.snapshot.activity.returned.values()) == ["/mcp__my_docs__slow"]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ('"x y" z', {"a": "x y", "b": "z"}),
        ("x don't  stop\nnow", {"a": "x", "b": "don't  stop\nnow"}),
        ("y a='x x'", {"a": "x x", "b": "y"}),
        ("k=v b=", {"a": "k=v", "b": ""}),
    ],
)
def test_arguments_go_in_order_or_by_name(typed, values):
    assert read_arguments(Prompt("p", "", ("a", "b"), ()), typed) == values


async def test_the_app_completes_them_and_answers_a_servers_question(model, project):
    model.script(say("Reviewed."), say("Greeted."))
    async with driven(project, mcp=MCP) as ui:
        await ui.sees("›")
        await until(lambda: "mcp__my_docs__review" in ui.app.composer.completion.own_commands)
        ui.send("/revi")
        await ui.sees("Review a branch")
        ui.send("\t", "me")
        await ui.sees("mend")
        ui.send("\t", "@plans")
        await ui.sees("my_docs:note://today")
        ui.send("\t")
        await ui.holds("/mcp__my_docs__review mend @my_docs:note://today ")
        ui.send(ENTER)
        await ui.sees("Reviewed.")
        assert "Water the ferns." in model.requests[0].fresh

        ui.submit("/mcp__my_docs__review focus=none")
        await ui.sees("needs branch")
        await ui.holds("/mcp__my_docs__review focus=none")
        ui.box.value = ""
        ui.submit("/mcp__my_docs__greet")
        await ui.sees("The MCP server my docs asks: Whom?", "Enter choose")
        ui.send(ENTER, "the team", ENTER)
        await ui.sees("Greeted.")
        assert "Greet the team." in model.requests[1].fresh
