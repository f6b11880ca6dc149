import asyncio
import json
import re
import socket
import stat
import sys

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from codewave import Workspace
from codewave.errors import ToolError, UsageError
from codewave.events import Approval
from codewave.mcp.asking import OPEN, Person
from codewave.protocol.requests import AnswerApproval, Cancel, RunOwnCommand, Submit
from tests.mcp_client.guarded_server import browse, guarded_server
from tests.support.model_server import call, say
from tests.support.waiting import PATIENCE, until


@pytest.fixture
async def authority():
    async with guarded_server() as authority:
        yield authority


def address_in(text):
    return re.search(r"http://\S+/authorize\S+", text)[0]


async def pasting(question, _choices):
    return (await browse(address_in(question), reaches_us=False),)


async def logged_in(connect, **server):
    trial = await connect(**server)
    await trial.server.log_in(Person(pasting, dict))
    return trial


async def test_a_login_in_the_browser_gives_tools_and_leaves_no_token_in_the_open(
    authority, model, project, home, opened_pages
):
    mcp = {"trial": {"url": authority.url}}
    async with Workspace.open(project, mcp=mcp, permission_mode="bypass") as workspace:
        client = await workspace.connect(lambda _event: None)
        await workspace.mcp.settled(PATIENCE)
        assert "Type /mcp login trial" in (await client.request(Submit("/mcp"))).text
        assert (authority.clients, opened_pages()) == ({}, [])

        login = asyncio.create_task(client.request(Submit("/mcp login trial")))
        [question] = (await until(lambda: client.snapshot.activity.approvals)).values()
        assert opened_pages() == []
        await client.request(AnswerApproval(question.id, Approval("once", answer=(OPEN.label,))))
        assert await until(opened_pages) == [address_in(question.subject)]
        await browse(address_in(question.subject))
        assert (await login).text == "Logged in to trial."
        assert not client.snapshot.activity.approvals

        [access], [refresh] = authority.access, authority.refresh
        model.script(call("mcp__trial__who"), call("Read", file_path=str(home / "keys.json")), say("Done."))
        await workspace.conversations[0].agent.send("Who am I?")
        await client.request(RunOwnCommand(f"echo {refresh}"))
    assert model.requests[2].results[0] == "You are [redacted key]"
    assert access not in model.requests[2].results[1]
    files = [path for path in home.rglob("*") if path.is_file()]
    for token in (access, refresh):
        assert [path for path in files if token.encode() in path.read_bytes()] == [home / "keys.json"]
    assert stat.S_IMODE((home / "keys.json").stat().st_mode) == 0o600
    assert json.loads((home / "keys.json").read_text())["version"] == 1


async def test_tokens_are_renewed_once_for_all_who_share_them_and_after_a_restart(authority, connect):
    first, second = await logged_in(connect, url=authority.url), await connect(url=authority.url)
    authority.access.clear()
    outputs = await asyncio.gather(first.call("who"), second.call("who"))
    assert ([output.status for output in outputs], authority.renewals) == (["ok", "ok"], 1)

    await asyncio.gather(first.servers.close(), second.servers.close())
    authority.access.clear()
    restarted = await connect(url=authority.url)
    assert ((await restarted.call("who")).status, authority.renewals) == ("ok", 2)

    elsewhere = await connect(url=authority.url + "?tenant=other")
    assert (elsewhere.server.state, elsewhere.server.secrets) == ("needs a login", ())

    await authority.revoke_token(None)
    with pytest.raises(ToolError, match=r"It needs a login\. Type /mcp login trial"):
        await restarted.call("who")


async def test_the_command_logs_in_without_a_browser_and_a_running_host_notices(
    authority, connect, home, project
):
    (home / "config.toml").write_text(f'[mcp.trial]\nurl = "{authority.url}"')
    running = await connect(url=authority.url)

    async def start(*words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        return await asyncio.create_subprocess_exec(
            sys.executable, "-m", "codewave", "mcp", *words, cwd=project, **pipes
        )

    login = await start("login", "trial")
    question = await login.stdout.readuntil(b"at this address") + await login.stdout.readuntil(b"http")
    question = (question + await login.stdout.readline()).decode()
    address = await browse(address_in(question), reaches_us=False)
    said, errors = await login.communicate(f"http://127.0.0.1/?state=wrong\n{address}\r\n".encode())
    assert (login.returncode, errors) == (0, b"")
    assert b"not where this login ends" in said
    assert said.endswith(b"Logged in.\ntrial: connected, 1 tool\n")

    await running.servers.notice_logins()
    await running.servers.settled(PATIENCE)
    assert (await running.call("who")).status == "ok"

    assert await running.server.log_out() == "Logged out of trial."
    assert (authority.refresh, running.server.state) == ({}, "needs a login")
    listing = await start("list")
    assert (await listing.communicate())[0].startswith(b"trial: needs a login\n  It needs a login.")
    assert listing.returncode == 1


async def test_a_client_that_was_registered_by_hand(connect, home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    async with guarded_server(registers=False) as authority:
        with pytest.raises(ToolError, match=r"set client_id and callback_port under \[mcp.trial.oauth\]"):
            await logged_in(connect, url=authority.url)
        own = {"client_id": "ours", "client_secret": "a-secret-of-ours"}
        authority.clients["ours"] = OAuthClientInformationFull(
            **own,
            redirect_uris=[f"http://localhost:{port}/callback"],
            token_endpoint_auth_method="client_secret_post",
        )
        settings = {"url": authority.url, "oauth": {**own, "callback_port": port}}
        await (await logged_in(connect, **settings)).servers.close()
        authority.access.clear()
        restarted = await connect(**settings)
        assert ((await restarted.call("who")).status, authority.renewals) == ("ok", 1)
        await restarted.servers.close()
    assert "a-secret-of-ours" not in (home / "keys.json").read_text()


async def test_a_clients_secret_reaches_neither_the_model_nor_the_log(authority, start, model, project):
    oauth = {"clientId": "ours", "clientSecret": "a-secret-of-ours"}
    servers = {"mcpServers": {"trial": {"url": authority.url, "oauth": oauth}}}
    (project / ".mcp.json").write_text(json.dumps(servers))
    model.script(call("Read", file_path=".mcp.json"), call("Bash", command="cat .mcp.json"))
    talk = await start(trust=True)
    await talk.agent.send("Look")
    assert ['"clientSecret": "[redacted key]"' in text for text in model.requests[-1].results] == [True, True]
    assert "a-secret-of-ours" not in talk.agent.session.path.read_text()


async def test_a_login_that_cannot_be_finished_says_why(authority, connect, project):
    async def refusing(question, _choices):
        address = await browse(address_in(question), reaches_us=False)
        return (re.sub(r"code=\w+", "error=access_denied", address),)

    with pytest.raises(ToolError, match=r"The login to trial failed.*access_denied"):
        await (await connect(url=authority.url)).server.log_in(Person(refusing, dict))
    mcp = {"trial": {"url": authority.url}, "local": {"command": ["true"]}}
    async with Workspace.open(project, mcp=mcp) as workspace:
        alone = await workspace.connect(lambda _event: None, asks=False)
        for name, why in (
            ("trial", "Run: codewave mcp login"),
            ("local", "has no login"),
            ("x", "local, trial"),
        ):
            with pytest.raises(UsageError, match=why):
                await alone.request(Submit(f"/mcp login {name}"))
        client = await workspace.connect(lambda _event: None)
        login = asyncio.create_task(client.request(Submit("/mcp login trial")))
        await until(lambda: client.snapshot.activity.approvals)
        assert await client.request(Cancel())
        assert ((await login).text, client.snapshot.activity.approvals) == ("Cancelled.", {})
