import json

import pytest

from codewave.config import McpServerSettings
from codewave.project.mcp_file import load_mcp_file


def load(project, encoding="utf-8", **servers):
    text = json.dumps({"mcpServers": servers}, indent=2)
    (project / ".mcp.json").write_text(text, encoding, newline="\r\n")
    return load_mcp_file(project)


def test_no_file_and_an_empty_one_have_no_servers(project):
    assert load_mcp_file(project) == ({}, [])
    (project / ".mcp.json").write_text("\n")
    assert load_mcp_file(project) == ({}, [])


def test_both_transports_with_variables(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "t${0}")
    servers, problems = load(
        project,
        "utf-8-sig",
        db={"command": "db", "args": ["--port", 5], "env": {"A": "${UNSET:-b}"}, "autoApprove": []},
        web={"type": "http", "url": "http://localhost/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        off={"command": "off", "disabled": True},
    )
    assert problems == []
    assert servers == {
        "db": McpServerSettings(command=("db", "--port", "5"), env={"A": "b"}),
        "web": McpServerSettings(url="http://localhost/mcp", headers={"Authorization": "Bearer t${0}"}),
    }


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"command": "${UNSET}"}, "the variable UNSET is not set"),
        ({"type": "sse", "url": "http://localhost"}, "type is wrong"),
        ({"args": ["a"]}, "exactly one of command and url"),
        ({"command": "a", "args": "b c"}, "args is wrong"),
        ("a", "the content is wrong"),
    ],
)
def test_a_wrong_server_is_named_and_the_others_hold(project, entry, problem):
    servers, [found] = load(project, bad=entry, good={"command": "good"})
    assert list(servers) == ["good"]
    assert "server bad" in found
    assert problem in found


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b'{"mcpServers": {,}}', "line 1"),
        (b'{"servers": {}}', "no mcpServers object"),
        (b"[]", "no mcpServers object"),
        (b"[" * 500_000, "too deeply"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=["syntax", "key", "array", "depth", "encoding"],
)
def test_a_wrong_file_names_the_cause(project, content, problem):
    (project / ".mcp.json").write_bytes(content)
    servers, [found] = load_mcp_file(project)
    assert servers == {}
    assert problem in found


def test_comments_and_last_commas_are_read_and_a_fault_beyond_them_has_its_line(project):
    text = """{ // ours
      "mcpServers": { /* one so far */
        "web": {"url": "http://localhost//mcp", "oauth": {"clientId": "cw", "callbackPort": 8080}},
      },
    }"""
    (project / ".mcp.json").write_text(text)
    web = McpServerSettings(url="http://localhost//mcp", oauth={"client_id": "cw", "callback_port": 8080})
    assert load_mcp_file(project) == ({"web": web}, [])
    (project / ".mcp.json").write_text(text.replace('"url":', '"url"'))
    assert "on line 3." in load_mcp_file(project)[1][0]
