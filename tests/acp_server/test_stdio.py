import json
import signal
import subprocess
import sys
import threading

import pytest

from codewave.acp_server.stdio import MAX_MESSAGE_BYTES
from tests.acp_server.editor import Editor
from tests.support.model_server import call, say
from tests.support.waiting import alive, number_in, wait_until

JUNK = {
    b"not json": -32700,
    b"\xff\xfe{": -32700,
    b"[" * 100_000: -32700,
    b'{"id": NaN, "method": "a"}': -32700,
    b"[]": -32600,
    b"[{}]": -32600,
    b"null": -32600,
    b"{}": -32600,
    b'{"id": [], "result": 1}': -32600,
    b'{"id": 0, "error": 1}': -32600,
    b'{"id": 1, "method": 5}': -32600,
}


def test_junk_is_refused_and_the_server_goes_on(editor):
    editor.write(b"\n".join([*JUNK, b"", b" \r", b"x" * (MAX_MESSAGE_BYTES + 2), b""]))
    editor.send({"id": 999, "result": {}}, {"method": "nope"}, {"method": "session/cancel", "params": 1})
    assert editor.exchange("nope")["error"]["code"] == -32601
    assert [message["error"]["code"] for message in editor.heard] == [*JUNK.values(), -32600, -32601]
    assert "32 MB" in editor.heard[-2]["error"]["message"]


def test_a_message_of_10_mb_is_served(editor):
    assert (
        editor.call("initialize", protocolVersion=7, _meta={"pad": "x" * 10_000_000})["protocolVersion"] == 1
    )


def test_half_a_character_leaves_stdout_valid(chat, model):
    model.script(say("a\ud83db"))
    assert chat.reply_to("Hi") in ("a?b", "a\ufffdb")


@pytest.mark.parametrize(("number", "code"), [(None, 0), (signal.SIGTERM, 143)])
def test_the_end_disposes_everything(model, project, number, code):
    background = call("Bash", command="echo $$ > pid; sleep 600", run_in_background=True)
    model.script(background, say(["One ", "two"]).held(threading.Event(), after=1))
    with Editor("--permission-mode", "bypass") as editor:
        chat = editor.new(project)
        request = chat.begin("Go")
        pid = wait_until(lambda: chat.text() and number_in(project / "pid"))
        if number:
            editor.process.send_signal(number)
            editor.process.wait(30)
        assert editor.finish() == code
        assert chat.stop_reason(request) == "cancelled"
        assert not alive(pid)


def test_requests_from_a_file_are_answered_before_the_exit(project, tmp_path, model):
    new = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "session/new",
        "params": {"cwd": str(project), "mcpServers": []},
    }
    (tmp_path / "input").write_text(json.dumps(new), encoding="utf-8-sig")
    with open(tmp_path / "input") as source:
        done = subprocess.run([sys.executable, "-m", "codewave", "acp"], stdin=source, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "sessionId" in json.loads(done.stdout.splitlines()[0])["result"]
