import pytest

from tests.support.agents import waits_for
from tests.support.model_server import call, say
from tests.support.waiting import wait_until


def announced(chat):
    [update] = wait_until(lambda: chat.updates("available_commands_update"))
    return {command["name"]: command for command in update["availableCommands"]}


def test_the_commands_are_announced_after_the_session_is(chat):
    commands = announced(chat)
    assert {"tasks", "workflow", "model", "compact", "cost"} <= set(commands)
    assert "theme" not in commands
    assert "stop ID" in commands["tasks"]["input"]["hint"]
    assert chat.editor.heard[0]["result"]["sessionId"] == chat.id


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("/model", "The model is openai:scripted. /model PROVIDER:NAME changes it."),
        ("/model openai:other", "The model is openai:other."),
        ("/effort high", "The effort is high."),
        ("/effort wrong", "Choose one of: default, low"),
        ("/mode wrong", "There is no mode"),
        ("/workflow", "no saved workflows"),
        ("/background", "Nothing is running"),
        ("/cancel", "No turn is running"),
        ("/help", "`/tasks [ID | stop ID]`"),
        ("/theme", "only in the terminal app"),
        ("/taks", "Did you mean /tasks?"),
    ],
)
def test_a_command_is_answered_without_the_model(chat, model, line, answer):
    assert answer in chat.reply_to(line)
    assert model.requests == []


def test_a_saved_workflow_runs_as_a_task(chat, project):
    (folder := project / ".codewave" / "workflows").mkdir(parents=True)
    (folder / "check.toml").write_text('description = "Check"\n[[steps]]\nid = "one"\nrun = "true"\n')
    assert "The saved workflows are check." in chat.reply_to("/workflow")
    assert "Started the workflow" in chat.reply_to("/workflow check")
    task = chat.task("completed")
    assert "- `one` completed" in chat.reply_to(f"/tasks {task['id']}")


def test_cost_and_compact(chat, model):
    model.script(say("Long talk.", usage=(321, 45)), say("The gist."))
    chat.prompt("Hi")
    report = chat.reply_to("/cost")
    assert report.startswith("| Model |") and "321" in report
    assert chat.reply_to("/compact briefly") == "The conversation so far was summarised."
    chat.prompt("More")
    assert "The gist." in model.requests[-1].said("user")


def test_a_persons_own_command_is_announced_and_expanded(editor, model, project):
    (folder := project / ".codewave" / "commands").mkdir(parents=True)
    (folder / "review.md").write_text("---\ndescription: Review it\n---\nReview $ARGUMENTS with care.\n")
    (project / "a.py").write_text("answer = 42\n")
    chat = editor.new(project)
    assert announced(chat)["review"]["description"] == "Review it"
    chat.prompt("/review @a.py")
    assert "Review @a.py with care." in model.requests[0].fresh
    assert "answer = 42" in model.requests[0].fresh


def test_steering_joins_the_running_turn(chat, model, project):
    model.script(call("Bash", command=waits_for("job")))
    first = chat.begin("One")
    wait_until((project / "job.pid").exists)
    second = chat.begin("/steer Two")
    chat.reply_to("/tasks")
    (project / "job").touch()
    assert [chat.stop_reason(first), chat.stop_reason(second)] == ["end_turn", "end_turn"]
    assert [(len(r.results), r.said("user")) for r in model.requests] == [(0, "One"), (1, "One\nTwo")]


@pytest.mark.parametrize("line", ["!touch made", " /cost", "/etc/hosts is long"])
def test_what_only_looks_like_a_command_is_text(chat, model, line):
    assert (chat.reply_to(line), model.requests[0].fresh) == ("Noted.", line)
