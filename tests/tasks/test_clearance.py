"""Every way to start a command passes the rules, in the folder that it was written for."""

import shutil

import pytest

from codewave.errors import Denied, TaskError
from codewave.events import Approval
from codewave.host.http import exchange
from codewave.host.server import ServedWorkspace
from codewave.records import ToolResult
from codewave.tasks.scope import ShellCommand
from tests.support.agents import field, pid_of, waits_for
from tests.support.model_server import call, calls


async def results_of(talk, model, *replies):
    known = len(talk.records(ToolResult))
    model.script(*replies)
    await talk.agent.send("go")
    return [result.text for result in talk.records(ToolResult)[known:]]


async def earlier_task(talk, project):
    task = talk.conversation.scope.start_command(ShellCommand("touch x", background=True))
    await task.ended()
    await talk.handle.when_finished()
    (project / "x").unlink()
    return task


@pytest.mark.parametrize(
    ("settings", "by_socket", "by_person"),
    [
        ({"deny": ["Bash(touch *)"]}, False, False),
        ({"permission_mode": "plan"}, False, False),
        ({"permission_mode": "default"}, False, True),
        ({"permission_mode": "default", "allow": ["Bash(touch *)"]}, True, True),
    ],
)
async def test_running_again_passes_the_rules(start, project, settings, by_socket, by_person):
    talk = await start(kind=ServedWorkspace, **settings)
    task = await earlier_task(talk, project)
    status, answer = await exchange(talk.workspace.control_socket, "POST", f"/tasks/{task.id}/again")
    assert (status, len(talk.tasks)) == ((200, 2) if by_socket else (409, 1)), answer
    if by_person:
        await talk.conversation.scope.find((await talk.conversation.tasks.run_again(task.id)).id).ended()
    else:
        with pytest.raises(Denied):
            await talk.conversation.tasks.run_again(task.id)
    assert (project / "x").exists() == by_person


async def test_a_workflows_later_step_does_not_start_in_plan_mode(start, model, project):
    talk = await start()
    steps = [{"id": "a", "run": waits_for("go")}, {"id": "b", "run": "touch x", "needs": ["a"]}]
    await results_of(talk, model, call("Workflow", description="Two", steps=steps))
    await pid_of(project, "go")
    talk.handle.set_mode("plan")
    (project / "go").touch()
    await talk.handle.when_finished()
    assert [step.status for step in talk.tasks[0].steps] == ["completed", "failed"]
    assert not (project / "x").exists()


async def test_a_workflow_starts_no_subagent_past_a_deny(start, model):
    talk = await start(deny=["Agent"])
    reply = call("Workflow", description="One", steps=[{"id": "a", "prompt": "look"}])
    assert "Agent" in (await results_of(talk, model, reply))[0] and talk.tasks == []


async def test_a_denied_command_cannot_be_typed_in_pieces(start, model, project):
    talk = await start(deny=["Bash(touch *)"])
    [started] = await results_of(talk, model, call("Bash", command="sh", interactive=True))
    await talk.conversation.tasks.send_input(task_id := field(started, "task_id"), "tou\x04")
    [typed] = await results_of(talk, model, call("TaskInput", task_id=task_id, text="ch x"))
    assert "Bash(touch *)" in typed and not (project / "x").exists()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (call("Bash", command="make", service=True, keep=True), ["outlives the app", "service"]),
        (call("Bash", command="make", notify_on="ready"), ["background"]),
        (call("Bash", command="make", interactive=True), ["background", "type to"]),
        (call("Workflow", description="One", steps=[{"id": "a", "run": "make"}]), ["step of a workflow"]),
        (call("Bash", command="make"), []),
    ],
)
async def test_a_question_says_what_the_command_line_does_not(start, model, reply, words):
    asked = []

    async def refuse(request):
        asked.append(request.why)
        return Approval("deny")

    await results_of(await start(permission_mode="default", approve=refuse), model, reply)
    [why] = asked
    assert all(word in why for word in words) and ("background" in why) == bool(words)


async def test_a_question_on_typed_text_names_the_task(start, model):
    asked = []

    async def refuse(request):
        asked.append(request.why)
        return Approval("deny")

    talk = await start(permission_mode="default", allow=["Bash(sh -i)"], approve=refuse)
    task = talk.conversation.scope.start_command(ShellCommand("sh -i", background=True, interactive=True))
    await results_of(talk, model, call("TaskInput", task_id=task.id, text="make"))
    assert f"typed to task {task.id}, which runs: sh -i" in asked[0]


@pytest.fixture
async def in_deleted_folder(start, model, project):
    (project / "tree").mkdir()
    (project / "notes.txt").touch()
    talk = await start()
    await results_of(talk, model, call("Bash", command="cd tree"))
    shutil.rmtree(project / "tree")
    return talk


async def test_no_call_of_a_reply_runs_in_place_of_a_deleted_folder(in_deleted_folder, model, project):
    remove = ("Bash", {"command": "rm notes.txt"})
    workflow = ("Workflow", {"description": "One", "steps": [{"id": "a", "run": "rm notes.txt"}]})
    *refusals, folder = await results_of(
        in_deleted_folder, model, calls(remove, remove, workflow), call("Bash", command="pwd")
    )
    assert [f"{project / 'tree'} no longer exists" in text for text in refusals] == [True] * 3
    assert folder == str(project) and (project / "notes.txt").exists()


async def test_the_person_and_the_model_are_each_told_of_a_deleted_folder(in_deleted_folder, model, project):
    with pytest.raises(TaskError, match="no longer exists"):
        await in_deleted_folder.conversation.run_command("rm notes.txt")
    await in_deleted_folder.conversation.run_command("touch mine")
    [refusal] = await results_of(in_deleted_folder, model, call("Bash", command="rm notes.txt"))
    assert "no longer exists" in refusal
    assert (project / "notes.txt").exists() and (project / "mine").exists()
