"""What a server or an outside agent is given in the settings stays out of the conversation."""

import json

import pytest

from codewave.base.credentials import credentials_in
from codewave.base.redaction import MARK, redact_text
from codewave.config import McpServerSettings
from tests.support.model_server import call

SECRET = "s3cr3t/0123456789+ab="


@pytest.mark.parametrize(
    "server",
    [
        {"url": "http://localhost/mcp", "headers": {"Authorization": f"Bearer {SECRET}"}},
        {"url": "http://localhost/mcp", "headers": {"X-API-Key": SECRET, "Accept": "application/json"}},
        {"url": f"http://localhost/mcp?profile=somebodys-own&apiKey={SECRET}&x=1"},
        {
            "command": ["db"],
            "env": {"GITHUB_PERSONAL_ACCESS_TOKEN": SECRET, "LOG_LEVEL": "very-very-verbose"},
        },
        {"command": ["db"], "env": {"PGPASSWORD": f" {SECRET}\n"}},
        {"command": ["db"], "env": {"HEADERS": json.dumps({"Authorization": f"Bearer {SECRET}"})}},
        {"command": ["db", "--verbose", "--api-key", SECRET, "--name", "a-long-plain-name"]},
        {"command": ["db", f"--token={SECRET}"]},
        {"command": ["mcp-remote", "--header", f"Authorization: Basic {SECRET}"]},
        {"command": ["docker", "run", "-e", f"SLACK_BOT_TOKEN={SECRET}", "some/image-of-a-server"]},
    ],
)
def test_a_secret_is_known_by_its_name(server):
    assert McpServerSettings(**server).secrets == {SECRET}


def test_a_password_is_known_by_its_place_in_an_address():
    server = McpServerSettings(command=["db", "postgresql://reader:a-long-password@localhost/shop"])
    assert server.secrets == {"a-long-password"}


def test_places_names_and_placeholders_are_no_secrets():
    named = {
        "GOOGLE_APPLICATION_CREDENTIALS": "/srv/accounts/service.json",
        "SSH_AUTH_SOCK": "/run/user/agent-socket",
        "TOKEN_FILE": "tokens-of-the-day",
        "AUTH": "https://login.example.com",
        "AWS_ACCESS_KEY_ID": "an-identifier-only",
        "GIT_AUTHOR": "somebody-with-a-name",
        "API_KEY": "none",
    }
    assert credentials_in(named, ["npx token-counter-for-models key some-long-argument"]) == set()


def test_a_secret_that_holds_another_goes_whole():
    assert redact_text("a-long-token-and-more", ["a-long-token", "a-long-token-and-more"]) == MARK


async def test_they_reach_neither_the_model_nor_a_stored_file(start, model, project, home):
    servers = {"mcpServers": {"db": {"command": "true", "env": {"DB_TOKEN": SECRET}}}}
    (project / ".mcp.json").write_text(json.dumps(servers))
    (project / "notes").write_text("an-agents-own-key")
    model.script(call("Read", file_path=".mcp.json"), call("Bash", command="cat .mcp.json notes"))
    agents = {"other": {"command": ["true"], "env": {"OTHER_API_KEY": "an-agents-own-key"}}}
    talk = await start(trust=True, agents=agents)
    await talk.agent.send("Look")
    assert [text.count(MARK) for text in model.requests[-1].results] == [1, 2]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert SECRET.encode() not in stored and b"an-agents-own-key" not in stored
