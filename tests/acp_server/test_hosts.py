"""Conversations that live in hosts: those that an editor joins, and those of `--hosted`."""

import asyncio
import os
import signal
import sys
import threading

import pytest

from codewave.events import Approval, TurnEnded
from codewave.host.registry import live_conversations
from codewave.protocol import requests as r
from codewave.records import Reply, UserMessage
from tests.acp_server.editor import Chat, Editor
from tests.support.hosts import end_hosts_now, host_pids, hosted
from tests.support.model_server import call, say
from tests.support.waiting import alive, wait_until

ENDLESS = "echo $$ > pid; echo serving; while [ -e pid ]; do sleep 0.1; done"
QUEUE = {"_meta": {"codewave": {"queue": True}}}


@pytest.fixture(autouse=True)
def no_host_is_left(home, model):
    yield
    end_hosts_now(home)
    errors = home / "host-errors.log"
    assert not errors.exists() or errors.read_text() == ""


def load(editor, session_id, project, **abilities):
    editor.initialize(**abilities)
    chat = Chat(editor, session_id)
    chat.opened = chat.call("session/load", cwd=str(project), mcpServers=[])
    return chat


def pid_of_task(project):
    return int(wait_until(lambda: (project / "pid").exists() and (project / "pid").read_text(), "the task"))


async def test_an_editor_joins_in_mid_reply_and_both_screens_stay_live(project, home, model):
    gate = threading.Event()
    model.script(call("Bash", command=ENDLESS, run_in_background=True))
    model.script(say(["First half", ", second half."]).held(gate, after=1))
    async with hosted(project, home) as join:
        terminal = await join(permission_mode="bypass", model="openai:chosen")
        await terminal.request(r.Submit("Begin"))
        await asyncio.to_thread(wait_until, lambda: terminal.snapshot.activity.reply, "the reply")

        def in_editor():
            with Editor("--permission-mode", "plan") as editor:
                chat = load(editor, terminal.snapshot.session_id, project)
                assert [o["currentValue"] for o in chat.opened["configOptions"]] == [
                    "bypass",
                    "openai:chosen",
                ]
                assert (chat.text("user_message_chunk"), chat.text()) == ("Begin", "First half")
                assert chat.marks("busy") == [True] and chat.task("running")
                (listed,) = editor.call("session/list", cwd=str(project))["sessions"]
                assert listed["_meta"]["codewave"] == {"live": "working"}
                gate.set()
                wait_until(lambda: chat.marks("busy") == [True, False], "the turn's end")
                assert chat.text() == "First half, second half."
                assert chat.prompt("From the editor") == "end_turn"
                asyncio.run_coroutine_threadsafe(
                    terminal.request(r.Submit("From the terminal")), loop
                ).result()
                wait_until(lambda: chat.text("user_message_chunk") == "BeginFrom the terminal", "its prompt")

        loop = asyncio.get_running_loop()
        await asyncio.to_thread(in_editor)
        assert terminal.texts(UserMessage) == ["Begin", "From the editor", "From the terminal"]
        assert alive(pid_of_task(project)) and terminal.snapshot.mode == "bypass"


async def test_the_end_of_input_leaves_a_joined_call_running_even_as_the_last_screen(project, home, model):
    (home / "config.toml").write_text('tasks.on_exit = "stop"\n')
    model.script(call("Bash", command=ENDLESS))
    async with hosted(project, home) as join:
        watcher = await join(permission_mode="bypass", is_screen=False)
        await watcher.request(r.Submit("Begin"))
        await asyncio.to_thread(wait_until, lambda: watcher.snapshot.activity.progress, "its output")
        with Editor() as editor:
            chat = load(editor, watcher.snapshot.session_id, project)
            (running,) = chat.calls()
            assert running["status"] == "in_progress" and "serving" in str(running["content"])
        assert await watcher.request(r.Background())
        assert alive(pid_of_task(project))


async def test_an_open_approval_outlasts_an_editor_and_the_first_answer_wins(project, home, model):
    model.script(call("Bash", command="echo ran > made"))
    async with hosted(project, home) as join:
        terminal = await join()
        await terminal.request(r.Submit("Begin"))
        approvals = await asyncio.to_thread(wait_until, lambda: terminal.snapshot.activity.approvals, "it")
        with Editor() as editor:
            assert "echo ran" in str(load(editor, terminal.snapshot.session_id, project).question())
        with Editor() as editor:
            question = load(editor, terminal.snapshot.session_id, project).question()
            assert await terminal.request(r.AnswerApproval(next(iter(approvals)), Approval("once")))
            withdrawal = {"method": "$/cancel_request", "params": {"requestId": question["id"]}}
            wait_until(lambda: any(withdrawal.items() <= m.items() for m in editor.heard), "the withdrawal")
            await asyncio.to_thread(wait_until, lambda: terminal.seen(TurnEnded), "the end")
        assert (project / "made").read_text() == "ran\n" and len(terminal.texts(Reply)) == 2


def test_a_hosted_session_keeps_its_question_queue_and_mode_for_the_next_window(project, home, model):
    model.script(call("Bash", command="echo ran > made"))
    with Editor("--hosted") as editor:
        editor.initialize(**QUEUE)
        chat = editor.new(project)
        chat.begin("Begin")
        chat.question()
        chat.begin("Second"), chat.begin("Third")
        wait_until(lambda: chat.marks("waiting")[-1] == ["Second", "Third"], "the queue")
        chat.call("_codewave/listBackgroundTasks")  # The host has all that was sent before.
        assert chat.text("user_message_chunk") == "Begin"
    with Editor("--hosted", "--permission-mode", "bypass") as editor:
        chat = load(editor, chat.id, project, **QUEUE)
        assert "echo ran" in str(chat.question()) and chat.opened["modes"]["currentModeId"] == "default"
        wait_until(lambda: chat.marks("waiting") == [["Second", "Third"]], "the queue")
        editor.send(chat.prompting("Fourth"), chat.cancellation)
        returned = ["Second", "Third", "Fourth"]
        wait_until(lambda: [text for texts in chat.marks("returned") for text in texts] == returned, "them")
        wait_until(lambda: chat.marks("waiting")[-1] == [], "an empty queue")
        chat.call("session/set_mode", modeId="plan")
    wait_until(lambda: not host_pids(home), "the end of a host with nothing to do")
    with Editor("--hosted", "--permission-mode", "bypass") as editor:
        assert load(editor, chat.id, project).opened["modes"]["currentModeId"] == "plan"
    assert len(model.requests) == 1 and not (project / "made").exists()


def test_a_host_has_the_editors_buffers_and_servers_and_can_be_lost_or_closed(project, home, model):
    (path := project / "a.txt").write_text("one\n")
    model.script(call("Read", file_path="a.txt"))
    model.script(call("Edit", file_path="a.txt", old_string="one", new_string="1"), say("Done."))
    with Editor("--hosted", "--permission-mode", "bypass") as editor:
        editor.initialize()
        editor.buffers[str(path)] = "one\nunsaved\n"
        server = {
            "name": "mine",
            "command": sys.executable,
            "args": ["-c", "open('started', 'w')"],
            "env": [],
        }
        chat = editor.new(project, mcpServers=[server])
        chat.prompt("Go")
        assert path.read_text() == editor.buffers[str(path)] == "1\nunsaved\n"
        assert (project / "started").exists()

        model.script(say(["Never", " ends"]).held(threading.Event(), after=1))
        prompt = chat.begin("Again")
        wait_until(lambda: "Never" in chat.text(), "the reply")
        os.kill(host_pids(home)[chat.id], signal.SIGKILL)
        assert chat.stop_reason(prompt) == "cancelled" and chat.marks("ended") == [True]

        chat = load(editor, chat.id, project)
        chat.call("session/set_mode", modeId="bypass")
        model.script(call("Bash", command=ENDLESS, run_in_background=True))
        chat.prompt("Serve")
        chat.call("session/close", _meta={"codewave": {"detach": True}})
        assert alive(pid := pid_of_task(project))
        load(editor, chat.id, project).call("session/close")
        assert not alive(pid)
        refusal = editor.exchange("session/load", sessionId=chat.id[:4], cwd=str(project), mcpServers=[])
        assert "was not found in this folder" in refusal["error"]["message"]


def test_an_editor_that_fell_behind_catches_up(project, home, model):
    gate = threading.Event()
    model.script(say(["Start", *["x" * 50_000] * 60, "End"]).held(gate, after=1))
    with Editor("--hosted") as editor:
        editor.initialize()
        chat = editor.new(project)
        prompt = chat.begin("Go")
        wait_until(chat.text, "the reply")
        editor.process.send_signal(signal.SIGSTOP)
        try:
            gate.set()
            wait_until(lambda: live_conversations(home)[0].outcome, "the turn's end")
        finally:
            editor.process.send_signal(signal.SIGCONT)
        assert chat.stop_reason(prompt) == "end_turn" and chat.marks("busy")[-1] is False
        (voided,) = chat.marks("voids")
        kept = [u["content"]["text"] for u in chat.updates("agent_message_chunk") if u["messageId"] != voided]
        assert kept[-1] == f"Start{'x' * 3_000_000}End"


def test_a_missing_key_asks_for_the_login_through_a_host_too(project, home):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CODEWAVE_HOME": str(home)}
    with Editor("--hosted", "--model", "anthropic:any", environment=environment) as editor:
        editor.initialize()
        assert editor.exchange("session/new", cwd=str(project), mcpServers=[])["error"]["code"] == -32000
