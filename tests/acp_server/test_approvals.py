import threading

import pytest

from tests.support.model_server import call, calls, say
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("option", "status"), [("once", "completed"), ("deny", "failed"), ("what", "failed")]
)
def test_only_an_allow_runs_the_call(asking, model, project, option, status):
    command = f"touch made # {'long ' * 100}end"
    model.script(call("Bash", command=command))
    request = asking.begin("Go")
    question = asking.question()
    about = question["params"]["toolCall"]
    assert about["toolCallId"] == asking.calls()[0]["toolCallId"]
    assert command in about["content"][0]["content"]["text"]
    asking.choose(question, option)
    assert asking.stop_reason(request) == "end_turn"
    assert (asking.calls()[0]["status"], (project / "made").exists()) == (status, option == "once")


def test_always_is_not_asked_again(asking, model):
    model.script(call("Bash", command="touch made"), call("Bash", command="touch made"))
    request = asking.begin("Go")
    asking.choose(asking.question(), "always")
    asking.stop_reason(request)
    assert [c["status"] for c in asking.calls()] == ["completed", "completed"]


def test_an_edit_shows_its_diff_before_and_after(asking, model, project):
    (path := project / "a.txt").write_text("x\n" + "same\n" * 9 + "@@ -1 +1 @@\nx")
    model.script(call("Edit", file_path="a.txt", old_string="x", new_string="y", replace_all=True))
    request = asking.begin("Go")
    question = asking.question()
    diffs = [part for part in question["params"]["toolCall"]["content"] if part["type"] == "diff"]
    assert [(d["path"], d["oldText"], d["newText"], d["_meta"]["codewave"]["line"]) for d in diffs] == [
        (str(path), "x\nsame\nsame\nsame\n", "y\nsame\nsame\nsame\n", 1),
        (str(path), "same\nsame\n@@ -1 +1 @@\nx", "same\nsame\n@@ -1 +1 @@\ny", 9),
    ]
    asking.choose(question, "once")
    asking.stop_reason(request)
    assert (asking.calls()[0]["content"], asking.calls()[0]["locations"]) == (diffs, [{"path": str(path)}])


@pytest.mark.parametrize("content", ["", "one\n"])
def test_a_new_file_has_no_old_text(chat, model, content):
    model.script(call("Write", file_path="new.txt", content=content))
    chat.prompt("Go")
    assert [(diff["oldText"], diff["newText"]) for diff in chat.calls()[0]["content"]] == [(None, content)]


@pytest.mark.parametrize("by", ["cancel", "dismissal"])
def test_a_cancel_withdraws_the_question(asking, model, project, by):
    model.script(call("Bash", command="touch made"))
    request = asking.begin("Go")
    question = asking.question()
    if by == "cancel":
        asking.editor.send(asking.cancellation)
    else:
        asking.choose(question, None)
    assert asking.stop_reason(request) == "cancelled"
    asking.choose(question, "once")
    assert asking.reply_to("Again") == "Noted."
    assert not (project / "made").exists()


def test_a_background_subagents_question_outlives_a_cancel(asking, model, project):
    def policy(request):
        if request.said("user") != "Dig":
            return say("Late.").held(threading.Event())
        return say("Made.") if request.results else call("Bash", command="touch made")

    model.policy = policy
    model.script(call("Agent", description="Digging", prompt="Dig", run_in_background=True))
    request = asking.begin("Go")
    first = asking.question()
    assert "Digging" in first["params"]["toolCall"]["title"]
    wait_until(lambda: asking.task("running")["waitingFor"] == "approval")
    asking.editor.send(asking.cancellation)
    asking.choose(first, None)
    assert asking.stop_reason(request) == "cancelled"
    asking.choose(asking.question(2), "once")
    asking.task("completed")
    assert (project / "made").exists()


def test_an_accepted_plan_changes_the_mode(asking, model):
    asking.call("session/set_mode", modeId="plan")
    model.script(call("ExitPlanMode", plan="1. **Look**"))
    request = asking.begin("Go")
    question = asking.question()
    assert question["params"]["toolCall"]["content"][0]["content"]["text"] == "1. **Look**"
    asking.choose(question, "once")
    asking.stop_reason(request)
    assert asking.reply_to("/mode") == "The mode is default."
    asking.prompt("/mode bypass")
    assert [u["currentModeId"] for u in asking.updates("current_mode_update")] == [
        "plan",
        "default",
        "bypass",
    ]


def test_each_of_two_like_calls_is_asked_about_under_its_own_id(asking, model, project):
    model.script(calls(*[("Bash", {"command": "echo x >> made"})] * 2))
    request = asking.begin("Go")
    for number, option in enumerate(("deny", "once"), 1):
        asking.choose(asking.question(number), option)
    asking.stop_reason(request)
    asked = [asking.question(number)["params"]["toolCall"]["toolCallId"] for number in (1, 2)]
    ended = {row["toolCallId"]: row["status"] for row in asking.calls()}
    assert ended == dict(zip(asked, ("failed", "completed"), strict=True))


def test_each_command_of_a_workflow_has_a_row_of_its_own(asking, model, project):
    steps = [{"id": name, "run": f"touch {name}"} for name in ("a", "b")]
    model.script(call("Workflow", description="Marks", steps=steps))
    request = asking.begin("Go")
    for number in (1, 2):
        asking.choose(asking.question(number), "once")
    asking.stop_reason(request)
    asking.task("completed")
    workflow, *rows = asking.calls()
    assert workflow["title"] == "Workflow Marks"
    assert [(row["toolCallId"], row["rawInput"], row["status"]) for row in rows] == [
        (asking.question(number)["params"]["toolCall"]["toolCallId"], {"command": step["run"]}, "completed")
        for number, step in enumerate(steps, 1)
    ]


def test_a_question_that_is_closed_elsewhere_is_withdrawn(asking, model, project):
    model.policy = lambda r: call("Bash", command="touch made") if r.said("user") == "Dig" else say("Fine.")
    model.script(call("Agent", description="Digging", prompt="Dig", run_in_background=True))
    asking.prompt("Go")
    question = asking.question()
    asking.call("_codewave/stopBackgroundTask", taskId=asking.task("running")["id"])
    withdrawal = {"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": question["id"]}}
    wait_until(lambda: withdrawal in asking.editor.heard)
    asking.choose(question, "once")
    assert asking.reply_to("Again") == "Fine."
    assert (asking.calls()[-1]["status"], (project / "made").exists()) == ("failed", False)
