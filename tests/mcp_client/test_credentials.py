"""What a server or an outside agent is given in the settings stays out of the conversation."""

import json

import pytest

from codewave.base.credentials import credentials_in
from codewave.base.redaction import MARK, redact_text
from codewave.config import McpServerSettings
from tests.support.model_server import call

SECRET, TOKEN = "s3cr3t/0123456789+ab=", "Zq8vT3mK0pLw9XyB2nRd"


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
        {"command": ["db"], "env": {"CONNECTION": f"Server=here;Pwd={SECRET};"}},
        {"command": ["sh", "-c", f"API_KEY2='{SECRET}' db"]},
        {"url": "http://localhost/mcp", "headers": {"Authorization": f"ApiKey {SECRET}"}},
        {"command": ["mcp-remote", "--header", f"Authorization: Basic {SECRET}"]},
        {"command": ["docker", "run", "-e", f"SLACK_BOT_TOKEN={SECRET}", "some/image-of-a-server"]},
    ],
)
def test_a_secret_is_known_by_its_name(server):
    assert McpServerSettings(**server).secrets == {SECRET}


@pytest.mark.parametrize(
    "server",
    [
        {"command": ["db", f"postgresql://reader:{TOKEN}@localhost/shop"]},
        {"command": ["db"], "env": {"SENTRY_DSN": f"https://{TOKEN}@localhost/1"}},
        {"command": ["db"], "env": {"SLACK_WEBHOOK_URL": f"https://localhost/services/T0/{TOKEN}"}},
        {"url": f"http://localhost/s/{TOKEN}/mcp"},
        {"url": f"http://localhost/3f2b8c1e-7a4d-4e0b-9c6f-1d2e3f4a5b6c/mcp?code={TOKEN}"},
    ],
)
def test_a_token_is_known_by_its_place_in_an_address(server):
    assert McpServerSettings(**server).secrets == {TOKEN}


def test_places_names_modes_and_placeholders_are_no_secrets():
    named = {
        "GOOGLE_APPLICATION_CREDENTIALS": "config/shop-4f1a2b3c.json",
        "SSH_KEY": "/srv/u1a2b3/.ssh/id_ed25519",
        "SSH_AUTH_SOCK": "ssh-Zq8vT3mK0p",
        "AUTH": "https://login.example.com/a1b2c3",
        "AUTH_MODE": "client_credentials",
        "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
        "SONARQUBE_PROJECT_KEY": "acme-web-shop2",
        "AWS_ACCESS_KEY_ID": TOKEN,
        "POSTGRES_PASSWORD": "mysecretpassword",
        "GITHUB_TOKEN": "${GITHUB_TOKEN}",
        "OPENAI_API_KEY": "YOUR_API_KEY",
        "API_KEY": "a1b2c3",
    }
    words = "run --no-auth --b2b4c-only --key ~/a1b2c3/key -v /a/credentials:/b1c2d3/e4 a/auth:1a2b3c4d5e6f7"
    assert credentials_in(named, words.split()) == set()


@pytest.mark.parametrize(
    "secret", ["Tr0ub4dor\\3-horse", 'say"Zq8vT3mK0p', "Zq8vT3mK\n0pLw9XyB", "Zq8vT3mK0pLwé"]
)
def test_a_secret_is_found_however_json_has_escaped_it(secret):
    for text in (secret, json.dumps(secret), json.dumps(json.dumps(secret), ensure_ascii=False)):
        assert redact_text(text, [secret]).strip('"\\') == MARK


def test_a_secret_that_holds_another_goes_whole():
    assert redact_text("a-long-token-and-more", ["a-long-token", "a-long-token-and-more"]) == MARK


async def test_they_reach_neither_the_model_nor_a_stored_file(start, model, project, home):
    servers = {"mcpServers": {"db": {"command": "true", "env": {"DB_TOKEN": SECRET}}}}
    (project / ".mcp.json").write_text(json.dumps(servers))
    (project / "notes").write_text(TOKEN)
    model.script(call("Read", file_path=".mcp.json"), call("Bash", command="cat .mcp.json notes"))
    agents = {"other": {"command": ["true"], "env": {"OTHER_API_KEY": TOKEN}}}
    talk = await start(trust=True, agents=agents)
    await talk.agent.send("Look")
    assert [text.count(MARK) for text in model.requests[-1].results] == [1, 2]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert SECRET.encode() not in stored and TOKEN.encode() not in stored


async def test_the_mark_is_not_written_in_the_place_of_a_key(start, model, project):
    (project / "old").write_text(f"KEY={TOKEN}\n")
    model.script(
        call("Write", file_path="new", content=f"KEY={MARK}"),
        call("Edit", file_path="old", old_string="KEY=", new_string=f"OTHER={MARK}\nKEY="),
        call("Edit", file_path="old", old_string=f"KEY={MARK}", new_string=""),
    )
    await (await start()).agent.send("Copy it")
    assert ["is hidden from you" in text for text in model.requests[-1].results] == [True] * 3
    assert [path.read_text() for path in project.iterdir()] == [f"KEY={TOKEN}\n"]
