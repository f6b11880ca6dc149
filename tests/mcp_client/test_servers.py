import asyncio
import os
import re
import socket
import subprocess
import sys

import pytest
from aiohttp import web
from mcp_types import CallToolResult, TextContent

from codewave import Workspace
from codewave.config import Folders, McpServerSettings
from codewave.errors import Denied, ToolError
from codewave.mcp.results import output_of
from codewave.mcp.servers import McpServers
from codewave.mcp.specs import portable_spec
from tests.mcp_client.connected import PAGED_SERVER, SDK_SERVER
from tests.support.model_server import call, say
from tests.support.waiting import PATIENCE, alive, number_in, until, wait_until


@pytest.fixture(params=["stdio", "http"])
def sdk_server(request, project):
    if request.param == "stdio":
        yield {"command": SDK_SERVER}
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([*SDK_SERVER, str(descriptor)], pass_fds=[descriptor], cwd=project)
    yield {"url": url}
    process.kill()
    process.wait()


async def test_a_real_server_from_first_call_to_death(sdk_server, connect, project):
    trial = await connect(**sdk_server)
    assert "`trial`: **connected**, 7 tools\n\n`add`, `die`" in trial.servers.report()
    spec = trial.tools()["mcp__trial__add"].spec
    assert (spec.name, spec.description) == ("mcp__trial__add", "Adds two numbers.")
    assert spec.schema["required"] == ["a", "b"]

    assert (await trial.call("add", a=2, b=3)).text == "5"
    refusal = await trial.call("refuse")
    assert (refusal.status, "Not today." in refusal.text) == ("error", True)
    assert (await trial.call("flood")).text.endswith(
        "x\n[2,950,000 more characters are left out. Ask for less.]"
    )
    assert (await trial.call("picture")).images[0].media_type == "image/png"

    waiting = asyncio.create_task(trial.call("wait"))
    await until(lambda: trial.shown == ["waiting"])
    waiting.cancel()
    await until((project / "stopped").exists)
    assert waiting.cancelled()

    await trial.call("grow")
    await until(lambda: "mcp__trial__grown" in trial.tools())

    with pytest.raises(ToolError, match="The MCP server trial is not connected") as death:
        await trial.call("die")
    if "command" in sdk_server:
        assert "It exited with code 3.\nThe end of its stderr:\nfatal: disk on fire" in str(death.value)
    else:
        with pytest.raises(ToolError, match="The connection failed"):
            await trial.call("add", a=1, b=1)


async def test_pages_are_followed_and_any_name_becomes_a_valid_one(connect):
    names = ["a.b", "a_b", "длинное", "x" * 100, "x" * 101]
    trial = await connect(command=(*PAGED_SERVER, *names))
    offered = [name.removeprefix("mcp__trial__") for name in trial.tools()]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in trial.tools())
    assert {(await trial.call(name)).text for name in offered} == {f"called {name}" for name in names}


async def test_an_older_server_can_add_tools(connect):
    trial = await connect(command=(*PAGED_SERVER, "a"))
    await trial.call("a", add=["b"])
    await until(lambda: "mcp__trial__b" in trial.tools())


async def test_an_endless_list_is_cut_off(connect):
    trial = await connect(command=(*PAGED_SERVER, "a"), env={"ENDLESS": "1"})
    assert "cut off at 500" in trial.servers.report()
    assert list(trial.tools()) == ["mcp__trial__a"]


async def test_junk_is_reported_as_text_and_skipped(connect):
    trial = await connect(command=(*PAGED_SERVER, "a"), env={"BANNER": "``` # Hello"})
    assert trial.servers.report().endswith(
        "````\nIt wrote something else than MCP to stdout: ``` # Hello\n````"
    )
    assert (await trial.call("a")).text == "called a"


async def test_calls_pass_the_rules(connect):
    trial = await connect(allow=["mcp__trial__a"], command=(*PAGED_SERVER, "a", "b"))
    assert (await trial.call("a")).text == "called a"
    with pytest.raises(Denied, match="--allow mcp__trial__b"):
        await trial.call("b")


async def test_a_server_that_died_idle_fails_one_call_and_then_is_back(connect, project):
    trial = await connect(command=(*PAGED_SERVER, "a"))
    os.kill(number_in(project / "server.pid"), 9)
    await until(lambda: "**failed**" in trial.servers.report())
    with pytest.raises(ToolError, match="exited with code 137"):
        await trial.call("a")
    assert (await trial.call("a")).text == "called a"


@pytest.mark.parametrize(
    ("server", "problem"),
    [
        ({"command": ["no-such-server"]}, "Cannot start no-such-server: No such file or directory."),
        ({"command": ["sh", "-c", "echo no token >&2; exit 2"]}, "code 2.\nThe end of its stderr:\nno token"),
        ({"url": "http://127.0.0.1:port/mcp"}, "The connection failed"),
        ({"url": "nonsense"}, "The connection failed"),
    ],
)
async def test_a_server_that_cannot_connect_says_why(connect, server, problem):
    trial = await connect(**server)
    assert "**failed**" in trial.servers.report()
    assert problem in trial.servers.report()
    assert trial.tools() == {}


async def test_headers_are_sent_and_a_refusal_names_the_login(connect):
    sent = []

    async def refuse(request):
        sent.append(request.headers["Authorization"])
        return web.Response(status=401)

    runner = web.ServerRunner(web.Server(refuse))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    trial = await connect(
        url=f"http://127.0.0.1:{runner.addresses[0][1]}", headers={"Authorization": "Bearer t"}
    )
    await runner.cleanup()
    assert "HTTP 401. It needs a login." in trial.servers.report()
    assert sent[0] == "Bearer t"


async def test_a_server_that_crashes_on_the_newest_greeting_is_started_again_without(connect):
    trial = await connect(command=(*PAGED_SERVER, "a"), env={"CRASHES": "1"})
    assert (await trial.call("a")).text == "called a"


@pytest.mark.parametrize("version", ["2025-03-26", None])
async def test_a_web_server_gets_the_newest_greeting_only_if_it_is_not_old(connect, version):
    """On Python's mcp 1.9.0, that greeting or a goodbye ends the server for all of its users."""
    heard, session = [], {"mcp-session-id": "1"} if version else {}

    async def answer(request):
        heard.append(request.method)
        if request.method != "POST":
            return web.Response(status=405)
        message = await request.json()
        heard.append(message["method"])
        about = {"capabilities": {}, "serverInfo": {"name": "web", "version": "1"}}
        if "id" not in message:
            return web.Response(status=202)
        if version:
            reply = {"result": {"protocolVersion": version, **about}}
        elif message["method"] == "server/discover":
            newest = {"supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private"}
            reply = {"result": {"resultType": "complete", **newest, **about}}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **reply}, headers=session)

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    trial = await connect(url=f"http://127.0.0.1:{runner.addresses[0][1]}")
    assert "**connected**" in trial.servers.report()
    await trial.servers.close()
    await runner.cleanup()
    assert ("server/discover" in heard, "DELETE" in heard) == (version is None, False)


@pytest.mark.parametrize(
    ("texts", "structured", "told"),
    [
        (["Found 2."], {"ids": [1, 2]}, 'Found 2.\n{"ids": [1, 2]}'),
        ([], {"ids": []}, '{"ids": []}'),
        (['{\n  "ids": [1]\n}'], {"ids": [1]}, '{\n  "ids": [1]\n}'),
        (["5"], {"result": 5}, "5"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
    ],
)
def test_structured_content_is_told_unless_the_text_says_the_same(texts, structured, told):
    content = [TextContent(text=text) for text in texts]
    assert output_of(CallToolResult(content=content, structured_content=structured)).text == told


async def test_a_silent_server_holds_up_neither_settling_nor_closing(project):
    settings = McpServerSettings(command=("sh", "-c", "echo $$ > pid; exec sleep 600"))
    servers = McpServers({"silent": settings}, Folders.of(project), os.environ.copy)
    servers.start()
    pid = await until(lambda: number_in(project / "pid"))
    await servers.settled(0.01)
    assert "connecting" in servers.report()
    await servers.close()
    assert not alive(pid)


def test_a_schema_loses_what_providers_refuse():
    choices = [{"properties": {"ids": {"type": "array"}}}, {"properties": {"all": {"type": "boolean"}}}]
    assert portable_spec("t", "", {"$schema": "s", "anyOf": choices}).schema == {
        "type": "object",
        "properties": {"ids": {"type": "array", "items": {}}, "all": {"type": "boolean"}},
    }
    assert portable_spec("t", "", {"description": "x" * 100_000}) is None


async def test_the_model_calls_a_servers_tool(model, project):
    model.script(call("mcp__trial__a"), say("Done."))
    mcp = {"trial": {"command": [*PAGED_SERVER, "a"]}}
    async with Workspace.open(project, mcp=mcp, allow=["mcp__trial"]) as workspace:
        agent = (await workspace.create_agent()).agent
        await workspace.mcp.settled(PATIENCE)
        assert (await agent.send("Call it")).text == "Done."
    assert "mcp__trial__a" in model.requests[0].tools
    assert model.requests[1].results == ["called a"]
    assert not alive(number_in(project / "server.pid"))


_APP = """
import asyncio, os, sys
from codewave.config import Folders, McpServerSettings
from codewave.engines.acp.engine import OutsideEngine
from codewave.mcp.servers import McpServers

async def main():
    unused = McpServers({}, Folders.of("."), os.environ.copy)
    unused.start()
    await unused.settled(1)
    print(sorted({"acp", "mcp", "mcp_types"} & set(sys.modules)), flush=True)
    settings = McpServerSettings(command=sys.argv[1:], env={"STUBBORN": "1"})
    McpServers({"trial": settings}, Folders.of("."), os.environ.copy).start()
    await asyncio.Event().wait()

asyncio.run(main())
"""


def test_no_sdk_is_loaded_until_needed_and_no_server_outlives_a_killed_app(project):
    with subprocess.Popen(
        [sys.executable, "-c", _APP, *PAGED_SERVER], cwd=project, stdout=subprocess.PIPE
    ) as app:
        try:
            assert app.stdout.readline() == b"[]\n"
            pid = wait_until(lambda: number_in(project / "server.pid"))
        finally:
            app.kill()
    wait_until(lambda: not alive(pid))
