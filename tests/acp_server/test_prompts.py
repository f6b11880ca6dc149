import threading

from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import alive, number_in, wait_until

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def updates_after(editor, request):
    later = editor.heard[editor.heard.index(editor.answer_to(request)) :]
    return [message["params"]["update"] for message in later if message.get("method") == "session/update"]


def test_text_and_thoughts_stream_before_the_answer(chat, model):
    gate = threading.Event()
    model.script(say(["Hello ", "there."], reasoning="Hm.").held(gate, after=1))
    request = chat.begin("Hi")
    wait_until(lambda: chat.text() == "Hello ")
    gate.set()
    assert chat.stop_reason(request) == "end_turn"
    assert (chat.text(), chat.text("agent_thought_chunk")) == ("Hello there.", "Hm.")
    assert chat.marks("busy") == [True, False]
    assert updates_after(chat.editor, request) == []


def test_a_call_goes_from_pending_to_its_result(chat, model):
    model.script(calls(("Bash", {"command": "echo '```'"}), ("Read", {"file_path": "missing"})))
    chat.prompt("Go")
    ran, read = chat.calls()
    updates = [u for u in chat.updates() if u.get("toolCallId") == ran["toolCallId"] and "status" in u]
    assert [update["status"] for update in updates] == ["pending", "in_progress", "completed"]
    assert (ran["kind"], ran["title"]) == ("execute", "Bash echo '```'")
    assert ran["content"][0]["content"]["text"] == "````\n```\n````"
    assert (read["kind"], read["status"]) == ("read", "failed")


def test_todos_become_a_plan(chat, model):
    todos = [{"content": "Look", "status": "completed"}, {"content": "Fix", "status": "in_progress"}]
    model.script(call("TodoWrite", todos=todos))
    chat.prompt("Go")
    assert [plan["entries"] for plan in chat.updates("plan")] == [[t | {"priority": "medium"} for t in todos]]


def test_links_embedded_files_and_images_reach_the_model(chat, model):
    chat.prompt(
        "Compare",
        {"type": "resource_link", "name": "a b.py", "uri": "file:///src/a%20b.py"},
        " with ",
        {"type": "resource", "resource": {"uri": "file:///src/c.py#L2:3", "text": "unsaved = 1"}},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
    )
    said = model.requests[0].said("user")
    assert "Compare `/src/a b.py` with `/src/c.py#L2:3`" in said
    assert "unsaved = 1" in said
    assert PIXEL in str(model.requests[0].body)


def test_a_failed_turn_is_an_error_and_the_session_goes_on(chat, model):
    model.script(fail(400, "Bad request."), say("Cut", truncated=True))
    assert "Bad request" in chat.editor.answer_to(chat.begin("Hi"))["error"]["message"]
    assert chat.prompt("Again") == "max_tokens"


def test_a_retry_names_the_message_that_it_voids(chat, model):
    model.script(say(["Half", " more"]).dropped(after=1), say("Whole."))
    chat.prompt("Hi")
    half, retry, whole = chat.updates("agent_message_chunk")
    assert chat.marks("voids") == [half["messageId"]] != [whole["messageId"]]
    assert "Retry 1" in retry["content"]["text"]


def test_a_cancel_is_answered_at_once_and_the_next_prompt_is_held(chat, model, project):
    # It outlives the polite signal, so the agent is still terminating when the next prompt comes.
    model.script(call("Bash", command="trap '' TERM; echo $$ > pid; until [ -e go ]; do sleep 0.02; done"))
    first = chat.begin("One")
    pid = wait_until(lambda: number_in(project / "pid"))
    chat.editor.send(chat.cancellation, second := chat.prompting("Two"))
    assert chat.stop_reason(first) == "cancelled"
    assert chat.calls()[0]["status"] == "failed"
    (project / "go").touch()
    assert chat.stop_reason(second) == "end_turn"
    assert not alive(pid)
    assert "Two" in model.requests[1].fresh
    later = [u["sessionUpdate"] for u in updates_after(chat.editor, first)]
    later.remove("usage_update")
    assert later == ["session_info_update", "agent_message_chunk", "session_info_update"]


def test_a_cancel_ends_a_stream_and_a_held_prompt(chat, model):
    model.script(say(["One ", "two"]).held(threading.Event(), after=1))
    first = chat.begin("One")
    wait_until(chat.text)
    chat.editor.send(chat.cancellation, second := chat.prompting("Two"), chat.cancellation)
    assert [chat.stop_reason(first), chat.stop_reason(second)] == ["cancelled", "cancelled"]
    wait_until(model.requests[0].hung_up.is_set)
    assert chat.reply_to("Three") == "Noted."


def test_a_cancel_right_behind_its_prompt_counts_and_one_while_idle_does_not(chat, model):
    model.policy = lambda request: say("Late.").held(threading.Event())
    chat.editor.send(request := chat.prompting("One"), chat.cancellation)
    assert chat.stop_reason(request) == "cancelled"
    model.policy = lambda request: say("Fine.")
    chat.editor.send(chat.cancellation, request := chat.prompting("Two"))
    assert chat.stop_reason(request) == "end_turn"


def test_cancelling_the_request_cancels_its_turn(chat, model):
    model.script(say(["One ", "two"]).held(threading.Event(), after=1))
    request = chat.begin("One")
    wait_until(chat.text)
    chat.editor.send({"method": "$/cancel_request", "params": {"requestId": request["id"]}})
    assert chat.stop_reason(request) == "cancelled"
    wait_until(model.requests[0].hung_up.is_set)


def test_sessions_run_at_once_and_are_cancelled_apart(editor, model, project):
    gate = threading.Event()
    model.policy = lambda request: say([request.fresh, "!"]).held(gate, after=1)
    one, two = editor.new(project), editor.new(project)
    first, second = one.begin("One"), two.begin("Two")
    wait_until(lambda: one.text() and two.text())
    editor.send(one.cancellation)
    assert one.stop_reason(first) == "cancelled"
    gate.set()
    assert two.stop_reason(second) == "end_turn"
    assert (one.text(), two.text()) == ("One", "Two!")
