import asyncio
import collections
import gc
import itertools
import threading
import time
from pathlib import Path

import pytest

from codewave import events
from codewave.agent.session import Session
from codewave.permissions.policy import Policy
from codewave.records import Reply, ToolResult
from tests.support.agents import field, notices_in, opened, pid_of, waits_for
from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import alive, until


@pytest.fixture
def plays(model):
    """Replies by an agent's first prompt; the main agent's is "main"."""
    replies = collections.defaultdict(list)
    model.policy = lambda request: (replies[first_prompt(request)] or [say("Noted.")]).pop(0)
    return replies


def first_prompt(request):
    return request.said("user").partition("\n")[0]


def asked(model, prompt):
    return [request for request in model.requests if first_prompt(request) == prompt]


def agent(prompt, **options):
    return "Agent", {"description": f"about {prompt}", "prompt": prompt, **options}


async def test_attached_subagents_run_side_by_side_and_show_progress(start, model, plays):
    talk, gate = await start(), threading.Event()
    plays["main"] = [calls(agent("a"), agent("b"))]
    for name in "ab":
        plays[name] = [say([f"{name} says ", "hi"], usage=(1000, 100)).held(gate, after=1)]
    outcome = talk.agent.send("main")
    await until(lambda: {e.text for e in talk.seen(events.CallProgress)} == {"a says ", "b says "})
    gate.set()
    await outcome
    assert [text.partition("\n")[0] for text in model.requests[-1].results] == ["a says hi", "b says hi"]
    assert talk.tasks == [] and talk.seen(events.Noticed) == []
    assert not {"Agent", "Workflow"} & set(asked(model, "a")[0].tools)
    own = sum(reply.usage.input_tokens for reply in talk.records(Reply))
    assert talk.agent.session.usage.input_tokens == own + 2000


async def test_ctrl_b_moves_every_attached_subagent(start, model, plays):
    talk, gate = await start(), threading.Event()
    plays.update(
        {"main": [calls(agent("a"), agent("b"))], "a": [say("A").held(gate)], "b": [say("B").held(gate)]}
    )
    outcome = talk.agent.send("main")
    await until(lambda: len(model.requests) == 3)
    assert talk.handle.background() and (await outcome).status == "backgrounded"
    assert [field(r.text, "task_id") for r in talk.records(ToolResult)] == [task.id for task in talk.tasks]
    assert len(model.requests) == 3
    gate.set()
    await talk.handle.when_finished()
    assert sorted(notice["summary"][-1] for notice in notices_in(model.requests[-1].said("user"))) == [
        "A",
        "B",
    ]


async def test_its_log_grows_live_and_its_answer_follows(start, model, plays):
    talk, gate = await start(), threading.Event()
    plays["main"] = [calls(agent("a", run_in_background=True))]
    plays["a"] = [
        call("Bash", command="echo seen"),
        say(["Working", " <done>" + "x" * 50_000]).held(gate, after=1),
    ]
    await talk.agent.send("main")
    (task,) = talk.tasks
    await until(lambda: "Working" in Path(task.output_path).read_text())
    assert (await talk.conversation.tasks.output(task.id)).text == "● Bash echo seen\n  seen\nWorking"
    gate.set()
    await talk.handle.when_finished()
    (notice,) = notices_in(model.requests[-1].fresh)
    assert notice["task-type"] == "subagent" and "Working &lt;done&gt;" in notice["summary"]
    assert len(notice["summary"]) < 21_000
    output = await talk.conversation.tasks.output(task.id)
    assert output.text.startswith("● Bash echo seen\n  seen\nWorking <done>")
    assert output.stdout.startswith("Working <done>")


async def test_its_own_background_command_notifies_it_alone_and_holds_its_end(start, model, plays, project):
    talk = await start()
    plays["main"] = [calls(agent("a", run_in_background=True))]
    service = ("Bash", {"command": waits_for("service"), "service": True})
    job = ("Bash", {"command": waits_for("go"), "run_in_background": True})
    plays["a"] = [calls(service, job), say("first answer"), say("last answer")]
    talk.agent.send("main")
    await until(
        lambda: len(asked(model, "a")) == 2 and "first answer" in Path(talk.tasks[0].output_path).read_text()
    )
    pid = await pid_of(project, "service")
    assert talk.tasks[0].running
    (project / "go").touch()
    await talk.handle.when_finished()
    assert [notice["task-type"] for notice in notices_in(asked(model, "a")[-1].said("user"))] == ["shell"]
    (notice,) = notices_in(asked(model, "main")[-1].said("user"))
    assert notice["summary"].endswith("last answer") and not alive(pid)


@pytest.mark.parametrize("background", [True, False])
async def test_stopping_it_stops_all_that_it_started(start, plays, project, background):
    talk = await start()
    plays["main"] = [calls(agent("a", run_in_background=background))]
    plays["a"] = [
        call("Bash", command=waits_for("x"), run_in_background=True),
        call("Bash", command=waits_for("y")),
    ]
    talk.agent.send("main")
    pids = [await pid_of(project, name) for name in "xy"]
    await talk.conversation.tasks.stop(talk.tasks[0].id) if background else talk.agent.cancel()
    await talk.agent.when_idle()
    assert not any(map(alive, pids)) and {task.status for task in talk.tasks} == {"killed"}


async def test_it_cannot_reach_its_parents_tasks(start, model, plays):
    talk = await start()
    plays["main"] = [call("Bash", command="sleep 300", run_in_background=True)]
    await talk.agent.send("main")
    plays.update({"main": [calls(agent("a"))], "a": [call("TaskStop", task_id=talk.tasks[0].id)]})
    await talk.agent.send("go")
    assert "not found" in asked(model, "a")[-1].results[0] and talk.tasks[0].running


async def test_the_rest_wait_for_a_slot_and_can_be_stopped_there(start, model, plays):
    talk, gate = await start(max_subagents=1), threading.Event()
    plays["main"] = [calls(*(agent(name, run_in_background=True) for name in "abc"))]
    plays.update({name: [say(name).held(gate)] for name in "abc"})
    await talk.agent.send("main")
    assert sorted(str(task.waiting_for) for task in talk.tasks) == ["None", "slot", "slot"]
    doomed = next(task for task in talk.tasks if task.waiting_for)
    await talk.conversation.tasks.stop(doomed.id)
    gate.set()
    await talk.handle.when_finished()
    assert sorted(task.status for task in talk.tasks) == ["completed", "completed", "killed"]
    assert asked(model, doomed.description[-1]) == []


async def test_a_model_failure_fails_that_one_task_with_the_reason(start, plays):
    talk = await start()
    plays["main"] = [calls(agent("a", run_in_background=True), agent("b", run_in_background=True))]
    plays["a"] = [call("Bash", command="sleep 300", run_in_background=True), fail(500, "overheated")]
    talk.agent.send("main")
    await talk.handle.when_finished()
    by_name = {task.description: task for task in talk.tasks}
    assert (by_name["about a"].status, by_name["about b"].status) == ("failed", "completed")
    assert "overheated" in by_name["about a"].reason


async def test_it_asks_under_its_name_and_its_row_shows_the_wait(start, plays, project):
    requests, answer = [], asyncio.get_running_loop().create_future()

    async def approve(request):
        requests.append(request)
        return await answer

    talk = await start(permission_mode="default", approve=approve)
    plays.update(
        {"main": [calls(agent("a", run_in_background=True))], "a": [call("Bash", command="touch x")]}
    )
    talk.agent.send("main")
    await until(lambda: requests)
    assert "about a" in requests[0].asker and talk.tasks[0].waiting_for == "approval"
    answer.set_result(events.Approval("deny"))
    await talk.handle.when_finished()
    assert not (project / "x").exists() and len(talk.seen(events.CallDenied)) == 1


async def test_types_limit_tools_and_set_the_model(start, model, plays, project):
    folder = project / ".codewave" / "agents"
    folder.mkdir(parents=True)
    (folder / "reviewer.md").write_text(
        "---\ndescription: Reviews\ntools: Read, Grep\nmodel: small\n---\nBe strict."
    )
    talk = await start()
    kinds = {"a": "reviewer", "b": "Explore", "c": "nonsense"}
    plays["main"] = [calls(*(agent(name, subagent_type=kind) for name, kind in kinds.items()))]
    plays["b"] = [call("Write", file_path="x", content="x")]
    await talk.agent.send("main")
    (reviewer,) = asked(model, "a")
    assert (reviewer.tools, reviewer.body["model"]) == (
        ["Read", "Grep"],
        "small",
    ) and "Be strict." in reviewer.system
    assert not (project / "x").exists()
    assert "general-purpose, explore, reviewer" in model.requests[-1].results[2]


async def test_resume_continues_a_finished_subagent_as_a_new_task_even_after_a_restart(model, plays, project):
    async with opened(project) as talk:
        plays.update(
            {"main": [calls(agent("a", subagent_type="explore"))], "a": [say("first"), say("second")]}
        )
        await talk.agent.send("main")
    earlier = field(model.requests[-1].results[0], "task_id")
    async with opened(project, **{"continue": True}) as talk:
        plays["main"] = [calls(agent("more", resume=earlier, run_in_background=True))]
        talk.agent.send("go")
        await talk.handle.when_finished()
    continued = asked(model, "a")[-1]
    assert (continued.said("user", "assistant"), "Bash" in continued.tools) == ("a\nfirst\nmore", False)
    (notice,) = notices_in(model.requests[-1].said("user"))
    assert notice["task-id"] != earlier and notice["summary"].endswith("second")


async def test_it_hears_when_the_person_stops_its_command_which_cannot_be_kept(start, model, plays):
    talk = await start()
    plays["main"] = [calls(agent("a", run_in_background=True))]
    plays["a"] = [call("Bash", command="sleep 300", run_in_background=True), say("waiting"), say("stopped")]
    talk.agent.send("main")
    await until(lambda: len(asked(model, "a")) == 2)
    await talk.conversation.tasks.keep_all()
    assert not talk.tasks[1].keep
    await talk.conversation.tasks.stop(talk.tasks[1].id)
    await talk.handle.when_finished()
    assert notices_in(model.requests[-1].fresh)[0]["summary"].endswith("stopped")


async def test_the_limit_on_turns_bounds_a_subagent_too(start, model):
    talk = await start(max_turns=2)
    model.script(calls(agent("a")))
    model.policy = lambda request: say("Noted.") if "Agent" in request.tools else call("Bash", command="true")
    await talk.agent.send("main")
    assert len(asked(model, "a")) == 2 and "limit of 2" in model.requests[-1].results[0]


async def test_the_key_reaches_no_record_or_log_of_a_subagent_or_workflow(start, plays, home):
    talk, key = await start(), "scripted-key-0123456789"
    steps = [{"id": "a", "prompt": "a"}, {"id": "b", "run": f"echo {key}"}]
    plays.update({"main": [call("Workflow", description="d", steps=steps)], "a": [say([key[:9], key[9:]])]})
    talk.agent.send("main")
    await talk.handle.when_finished()
    assert talk.tasks[0].status == "completed"
    assert [path for path in home.rglob("*") if path.is_file() and key in path.read_text()] == []


async def test_they_begin_in_the_order_given_even_if_the_first_check_is_slow(start, plays, monkeypatch):
    judge, numbers = Policy.judge, itertools.count()

    def slow_at_first(policy, *action):
        time.sleep(0.2 if next(numbers) == 0 else 0)
        return judge(policy, *action)

    talk = await start()
    monkeypatch.setattr(Policy, "judge", slow_at_first)
    plays["main"] = [calls(*(agent(name, run_in_background=True) for name in "abc"))]
    await talk.agent.send("main")
    assert [task.description for task in talk.tasks] == ["about a", "about b", "about c"]


async def test_one_that_failed_or_was_stopped_keeps_no_history_in_memory(start, model, plays):
    talk = await start()
    plays["main"] = [calls(agent("a", run_in_background=True), agent("b", run_in_background=True))]
    plays.update(a=[fail(400, "No.")], b=[say("B").held(threading.Event())])
    await talk.agent.send("main")
    await until(lambda: asked(model, "b"))
    await talk.conversation.tasks.stop(talk.tasks[1].id)
    await talk.handle.when_finished()
    assert [task.status for task in talk.tasks] == ["failed", "killed"]

    def in_memory():
        gc.collect()
        return {found.id for found in gc.get_objects() if type(found) is Session}

    await until(lambda: not in_memory() & {task.id for task in talk.tasks})
