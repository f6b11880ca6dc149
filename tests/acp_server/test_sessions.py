import sys

import pytest

from tests.support.model_server import call, calls, say
from tests.support.waiting import alive, number_in, wait_until

MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": lambda: {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "ide", "version": "1"},
        },
        "tools/list": lambda: {"tools": [{"name": os.environ["TOOL"], "inputSchema": {"type": "object"}}]},
    }.get(request["method"])
    answer = {"result": result()} if result else {"error": {"code": -32601, "message": "No such method."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_closing_stops_the_tasks_and_loading_replays_it_all(chat, model, project):
    command = "echo $$ > pid; sleep 600"
    model.script(
        calls(("Bash", {"command": command, "run_in_background": True}), reasoning="Hm."), say("Up.")
    )
    chat.prompt("Serve")
    pid = wait_until(lambda: number_in(project / "pid"))
    chat.call("session/close")
    assert not alive(pid)
    assert "not found" in chat.editor.answer_to(chat.begin("Hi"))["error"]["message"]
    [listed] = chat.editor.call("session/list", cwd=str(project))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (chat.id, "Serve")

    for _ in ("closed", "already open"):
        chat.task("killed")
        chat.forget()
        answer = chat.editor.exchange("session/load", sessionId=chat.id, cwd=str(project), mcpServers=[])
        assert answer["result"]["modes"]["currentModeId"] == "default"
        assert chat.editor.heard.index(chat.messages("session/update")[5]) < chat.editor.heard.index(answer)
        assert (chat.text("user_message_chunk"), chat.text("agent_thought_chunk")) == ("Serve", "Hm.")
        assert chat.text().startswith("Up.\n\n■ Task")
        assert [c["status"] for c in chat.calls()] == ["completed"]
    chat.prompt("More")
    assert "Serve" in model.requests[-1].said("user")


@pytest.mark.parametrize(
    ("method", "params", "said"),
    [
        ("session/new", {"cwd": "relative"}, "absolute path"),
        ("session/new", {"cwd": "/no/such/folder"}, "is not a folder"),
        ("session/new", {"cwd": 3}, "cwd is wrong"),
        ("session/load", {"sessionId": "../nope"}, "was not found"),
        ("session/set_mode", {"modeId": "wild"}, "There is no mode"),
        ("session/prompt", {"prompt": []}, "empty"),
        ("session/prompt", {"prompt": [{"type": "audio", "data": "", "mimeType": "audio/wav"}]}, "no audio"),
    ],
)
def test_a_wrong_request_is_told_why(chat, project, method, params, said):
    right = {"sessionId": chat.id, "cwd": str(project), "mcpServers": []}
    assert said in chat.editor.exchange(method, **right | params)["error"]["message"]


def test_the_clients_mcp_servers_give_tools(editor, model, project):
    env = [{"name": "TOOL", "value": "inspect"}]
    stdio = {"name": "ide", "command": sys.executable, "args": ["-c", MCP_SERVER], "env": env}
    sse = {"type": "sse", "name": "old", "url": model.url, "headers": []}
    chat = editor.new(project, mcpServers=[stdio, sse])
    wait_until(lambda: "The MCP server old was left out" in chat.text())
    wait_until(lambda: "inspect" in chat.reply_to("/mcp"))
    chat.prompt("Hi")
    assert "mcp__ide__inspect" in model.requests[0].tools


def test_a_limit_ends_the_turn_and_says_so(editor, model, project):
    (project / ".codewave").mkdir()
    (project / ".codewave" / "config.toml").write_text("max_turns = 1\nallow = ['Bash']\n")
    chat = editor.new(project)
    model.script(call("Glob", pattern="*"))
    assert chat.prompt("Go") == "max_turn_requests"
    assert "not trusted" in chat.text()
    assert chat.marks("note") == ["warning", "warning"]


def test_additional_directories_are_part_of_the_project(editor, model, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    chat = editor.new(project, additionalDirectories=[str(other)])
    chat.call("session/set_mode", modeId="accept-edits")
    model.script(call("Write", file_path=str(other / "a.txt"), content="a"))
    chat.prompt("Go")
    assert (other / "a.txt").read_text() == "a"


def test_what_briefs_the_model_is_not_replayed(chat, model, project):
    chat.call("session/set_mode", modeId="plan")
    chat.prompt("Hello")
    assert "plan mode" in model.requests[-1].said("user").lower()
    chat.call("session/close")
    chat.forget()
    chat.call("session/load", cwd=str(project), mcpServers=[])
    assert (chat.text("user_message_chunk"), chat.text()) == ("Hello", "Noted.")
