import asyncio
import threading

import pytest

import codewave
from codewave import AgentTerminating, CodeWaveError, Workspace, events
from codewave.records import Interruption, Reply, ToolResult, UserMessage
from tests.support.agents import pid_of, talk_in, waits_for
from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import alive, until


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


async def streaming(talk, model):
    model.script(say(["Half ", "of it"]).held(threading.Event(), after=1))
    outcome = talk.agent.send("first")
    await until(lambda: talk.seen(events.TextDelta))
    return outcome


async def test_the_public_names_are_exactly_the_promised_ones(start):
    talk = await start()
    assert public_names(talk.agent) == {
        "send",
        "steer",
        "inject",
        "cancel",
        "when_idle",
        "status",
        "options",
        "session",
        "identity",
    }
    assert public_names(talk.handle) == {
        "agent",
        "dispose",
        "when_finished",
        "background",
        "set_model",
        "set_mode",
        "compact",
        "rewind",
        "undo_rewind",
        "can_undo_rewind",
        "preview_rewind",
    }
    assert isinstance(talk.agent, codewave.Agent) and isinstance(talk.handle, codewave.AgentHandle)


async def test_prompts_run_one_at_a_time_with_no_idle_gap(start, model):
    talk = await start()
    await talk.agent.when_idle()
    model.policy = lambda request: say(request.fresh.upper())
    outcomes = [talk.agent.send(text) for text in "abc"]
    assert talk.agent.status == "running"
    await asyncio.gather(*(talk.agent.when_idle() for _ in range(5)))
    assert [outcome.result().text for outcome in outcomes] == ["A", "B", "C"]
    assert [event.status for event in talk.seen(events.StatusChanged)] == ["running", "idle"]


async def test_a_steer_joins_before_the_next_request(start, model, project):
    talk = await start()
    model.script(call("Bash", command=waits_for("go")))
    outcome = talk.agent.send("first")
    await pid_of(project, "go")
    steered = talk.agent.steer("also this")
    (project / "go").touch()
    assert await steered == await outcome
    assert (len(model.requests), model.requests[-1].fresh) == (2, "also this")


async def test_steering_that_comes_too_late_starts_the_next_turn(start, model):
    talk, gate = await start(), threading.Event()
    model.script(say("done").held(gate, after=1))
    talk.agent.steer("idle, so as send")
    await until(lambda: talk.seen(events.TextDelta))
    talk.agent.send("queued")
    talk.agent.steer("late")
    talk.agent.steer("later")
    gate.set()
    await talk.agent.when_idle()
    assert [request.fresh for request in model.requests] == ["idle, so as send", "late\n\nlater", "queued"]


async def test_injected_context_waits_for_the_next_turn(start, model):
    talk = await start()
    talk.agent.inject("before")
    assert talk.agent.status == "idle"
    model.script(call("Bash", command="true"))
    talk.agent.send("one")
    await until(lambda: talk.records(UserMessage))
    talk.agent.inject("during")
    await talk.agent.when_idle()
    assert len(model.requests) == 2 and "during" not in model.requests[1].said("user")
    await talk.agent.send("two")
    assert [model.requests[n].fresh for n in (0, 2)] == ["before\n\none", "during\n\ntwo"]


async def test_a_queued_prompt_is_withdrawn_by_cancelling_its_future(start, model):
    talk = await start()
    talk.agent.send("never").cancel()
    await talk.agent.when_idle()
    assert model.requests == []


@pytest.mark.parametrize("text", ["", " \n", None])
async def test_an_empty_prompt_is_refused(start, text):
    with pytest.raises(CodeWaveError, match="empty"):
        (await start()).agent.send(text)


async def test_a_cancel_settles_locally_before_the_engine_is_told(start, model):
    talk = await start()
    outcomes = [await streaming(talk, model), talk.agent.send("queued"), talk.agent.steer("steering")]
    talk.agent.cancel("my reason")
    assert talk.agent.status == "terminating" and not model.requests[0].hung_up.is_set()
    assert {(o.result().status, o.result().reason) for o in outcomes} == {("cancelled", "my reason")}
    for refused in (talk.agent.send, talk.agent.steer):
        with pytest.raises(AgentTerminating):
            refused("too early")
    await talk.agent.when_idle()
    await until(model.requests[0].hung_up.is_set)
    assert talk.records(Reply) == [Reply(text="Half ", interrupted=True)]
    await talk.agent.send("next")
    assert model.requests[1].said("user") == "first\nnext"
    assert "Half \n\n[Interrupted" in model.requests[1].said("assistant")


async def test_a_cancel_catches_a_prompt_that_has_not_begun_and_no_later_one(start, model):
    talk = await start()
    talk.agent.cancel()
    assert talk.agent.status == "idle"
    outcome = talk.agent.send("caught")
    talk.agent.cancel(RuntimeError("any reason will do"))
    assert (outcome.result().status, talk.agent.status) == ("cancelled", "terminating")
    await talk.agent.when_idle()
    talk.agent.cancel()
    assert (await talk.agent.send("next")).status == "completed"
    assert [request.said("user") for request in model.requests] == ["next"]


async def test_a_cancel_from_the_end_of_a_turn_drops_what_was_queued(start, model):
    talk = await start()
    talk.listen(lambda event: isinstance(event, events.TurnEnded) and talk.agent.cancel())
    first, second = talk.agent.send("one"), talk.agent.send("two")
    await talk.agent.when_idle()
    assert (first.result().status, second.result().status, len(model.requests)) == (
        "completed",
        "cancelled",
        1,
    )


async def test_a_cancelled_command_keeps_its_output_and_later_calls_do_not_run(start, model, project):
    talk = await start()
    model.script(
        calls(("Bash", {"command": f"echo so far; {waits_for('go')}"}), ("Bash", {"command": "touch never"}))
    )
    talk.agent.send("go")
    pid = await pid_of(project, "go")
    talk.agent.cancel()
    await talk.agent.when_idle()
    assert not alive(pid) and not (project / "never").exists()
    assert talk.tasks == [] and talk.seen(events.Noticed) == []
    await talk.agent.send("next")
    interrupted, skipped = model.requests[-1].results
    assert "Interrupted" in interrupted and "so far" in interrupted and skipped.startswith("Not run")


async def test_a_cancel_closes_an_open_approval(start, model, project):
    questions = []

    async def never_answer(_request):
        questions.append(asyncio.get_running_loop().create_future())
        await questions[0]

    talk = await start(permission_mode="default", approve=never_answer)
    model.script(call("Bash", command="touch never"))
    talk.agent.send("go")
    await until(lambda: questions)
    talk.agent.cancel()
    await talk.agent.when_idle()
    assert questions[0].cancelled() and "had not begun" in talk.records(ToolResult)[0].text


async def test_a_cancel_ends_a_retry_wait(start, model):
    talk = await start(retry={"limit": 3})
    model.script(fail(429, "slow down", {"retry-after": "300"}))
    talk.agent.send("go")
    await until(lambda: talk.seen(events.Retrying))
    talk.agent.cancel()
    await talk.agent.when_idle()
    await talk.agent.send("next")
    assert [request.fresh for request in model.requests] == ["go", "next"]


async def test_a_failed_turn_keeps_its_prompt_and_the_agent_goes_on(start, model):
    talk = await start()
    model.script(fail(401, "bad key"))
    outcome = await talk.agent.send("kept")
    assert outcome.status == "failed" and "key" in outcome.reason
    assert (await talk.agent.send("again")).status == "completed"
    assert model.requests[-1].fresh == "kept\n\nagain"


async def test_dispose_ends_everything_and_may_be_called_twice(start, model, project):
    talk = await start()
    model.script(call("Bash", command=waits_for("go"), run_in_background=True), say("ok"))
    await talk.agent.send("start")
    talk.events.clear()
    outcome, pid = await streaming(talk, model), await pid_of(project, "go")
    await asyncio.gather(talk.handle.dispose(), talk.handle.dispose(), talk.agent.when_idle())
    await talk.handle.dispose()
    assert (outcome.result().status, talk.agent.status) == ("cancelled", "disposed")
    assert not alive(pid) and talk.workspace.conversations == []
    with pytest.raises(CodeWaveError, match="disposed"):
        talk.agent.send("late")


async def test_cancel_all_may_return_as_soon_as_all_are_terminating(start, model):
    talks = [first := await start(), await talk_in(first.workspace)]
    for talk in talks:
        await streaming(talk, model)
    await first.workspace.cancel_all(wait=False)
    assert {talk.agent.status for talk in talks} == {"terminating"}
    await first.workspace.cancel_all()
    assert {talk.agent.status for talk in talks} == {"idle"}


async def test_a_failing_listener_holds_up_no_cancel(model, project):
    reported = []
    asyncio.get_running_loop().set_exception_handler(lambda _loop, context: reported.append(context))
    async with Workspace.open(project) as workspace:
        handles = [
            await workspace.create_agent(on_event=lambda _event: 1 / 0),
            await workspace.create_agent(),
        ]
        outcomes = [handle.agent.send("go") for handle in handles]
        await workspace.cancel_all()
    assert [outcome.result().status for outcome in outcomes] == ["cancelled", "cancelled"]
    assert isinstance(reported[0]["exception"], ZeroDivisionError)


async def test_without_a_model_a_turn_says_how_to_set_one(project):
    async with Workspace.open(project) as workspace:
        outcome = await (await workspace.create_agent()).agent.send("hello")
    assert outcome.status == "failed" and "CODEWAVE_MODEL" in outcome.reason


async def test_the_model_and_the_mode_can_be_switched(start, model):
    talk = await start()
    talk.handle.set_model("openai:other")
    talk.handle.set_mode("plan")
    for change, wrong in ((talk.handle.set_model, "nonsense"), (talk.handle.set_mode, "yolo")):
        with pytest.raises(CodeWaveError, match=wrong):
            change(wrong)
    await talk.agent.send("go")
    assert (talk.agent.options.model, talk.agent.options.permission_mode) == ("openai:other", "plan")
    assert model.requests[0].body["model"] == "other" and "Plan mode" in model.requests[0].fresh


@pytest.mark.parametrize(("choice", "mode"), [("once", "default"), ("deny", "plan")])
async def test_plan_mode_changes_nothing_until_the_plan_is_accepted(start, model, project, choice, mode):
    async def answer(_request):
        return events.Approval(choice)

    talk = await start(permission_mode="plan", approve=answer)
    early, late = (call("Write", file_path=name, content="x") for name in ("early", "late"))
    model.script(early, call("ExitPlanMode", plan="Write a file."), late)
    await talk.agent.send("go")
    assert talk.agent.options.permission_mode == mode
    assert [path.name for path in project.iterdir()] == ["late"] * (choice == "once")


async def test_whoever_awaited_the_last_outcome_finds_the_agent_idle(start):
    talk = await start()
    await talk.agent.send("first")
    assert talk.agent.status == "idle"
    await talk.handle.dispose()
    assert talk.records(Interruption) == []


async def test_a_cancel_as_the_turn_completes_does_not_call_it_cancelled(start):
    talk = await start()
    talk.listen(lambda event: isinstance(event, events.TurnEnded) and talk.agent.cancel())
    assert (await talk.agent.send("first")).status == "completed"
    await talk.agent.when_idle()
    assert talk.records(Interruption) == []
