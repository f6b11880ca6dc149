import json
import threading

import pytest

from codewave import events
from codewave.records import Compacted
from tests.support.agents import notices_in, opened, pid_of, waits_for
from tests.support.local_servers import llama_cpp, ollama
from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import until

TOO_LONG = fail(400, "This model's maximum context length is 8192 tokens.")


@pytest.fixture(autouse=True)
def summariser(model):
    model.policy = lambda request: say("Noted." if request.tools else "THE SUMMARY")


async def test_tasks_todos_and_undelivered_notices_are_carried_as_data(model, project):
    async with opened(project) as talk:
        todos = [{"content": "Polish", "status": "pending"}]
        starts = [("Bash", {"command": "sleep 300", "run_in_background": True})] * 2
        model.script(calls(*starts, ("TodoWrite", {"todos": todos})), say("OLD ANSWER"))
        await talk.agent.send("first")
        stopped, running = talk.tasks
        await talk.conversation.tasks.stop(stopped.id)
        assert (await talk.handle.compact("mind the tests")).status == "completed"
        assert "OLD ANSWER" in model.requests[-1].fresh and "mind the tests" in model.requests[-1].fresh
        await talk.agent.send("next")
    told = model.requests[-1].said("user", "assistant", "tool")
    assert "THE SUMMARY" in told and "OLD ANSWER" not in told and json.dumps(todos) in told
    assert f"task_id: {running.id}\n  output_path: {running.output_path}" in told
    assert [notice["task-id"] for notice in notices_in(told)] == [stopped.id]
    assert "OLD ANSWER" in talk.agent.session.path.read_text()
    async with opened(project, **{"continue": True}) as talk:
        await talk.agent.send("later")
    assert model.requests[-1].said("user", "assistant", "tool").startswith(told)


async def test_it_compacts_before_the_window_fills_and_goes_on_with_the_turn(start, model):
    talk = await start(context_window=20_000)
    model.script(say("OLD", usage=(15_000, 5)), calls(("Bash", {"command": "echo fresh"}), usage=(17_000, 5)))
    await talk.agent.send("first")
    assert (await talk.agent.send("second")).text == "Noted."
    assert [bool(request.tools) for request in model.requests] == [True, True, False, True]
    assert model.requests[-1].results == ["fresh"] and "second" in model.requests[-1].said("user")
    assert "did not fit" not in model.requests[-1].said("user")


async def test_a_server_that_finds_it_too_long_gets_less_until_it_fits(start, model):
    talk = await start()

    def small_server(request):
        too_long = len(request.said("user", "tool")) > 3000
        return TOO_LONG if too_long else say("Noted." if request.tools else "THE SUMMARY")

    model.policy = small_server
    model.script(call("Bash", command="seq 5000"))
    assert (await talk.agent.send("count")).status == "completed"
    assert "THE SUMMARY" in model.requests[-1].fresh and "count" in model.requests[-1].fresh
    assert "results of your last calls did not fit" in model.requests[-1].fresh


@pytest.mark.parametrize("window", [8000, None])
@pytest.mark.parametrize("size", [40_000, 400_000])
async def test_a_prompt_that_can_never_fit_fails_and_does_not_block_the_next(start, model, window, size):
    talk = await start(context_window=window)
    model.policy = lambda request: TOO_LONG if len(request.fresh) > 10_000 else say("Noted.")
    assert (await talk.agent.send("x" * size)).status == "failed"
    assert (await talk.agent.send("short")).status == "completed"


async def test_a_notice_stays_whole_beside_a_prompt_that_takes_all_the_room(start, model):
    talk = await start(context_window=20_000)
    model.script(call("Bash", command="sleep 300", run_in_background=True), say("OLD", usage=(15_000, 5)))
    await talk.agent.send("first")
    await talk.conversation.tasks.stop(talk.tasks[0].id)
    await talk.agent.send("x" * 30_000)
    assert "THE SUMMARY" in model.requests[-1].fresh and len(notices_in(model.requests[-1].fresh)) == 1


@pytest.mark.parametrize("ending", ["failed", "cancelled"])
async def test_a_failed_or_cancelled_compaction_loses_nothing(start, model, ending):
    talk = await start()
    model.script(
        say("OLD"), fail(500, "down") if ending == "failed" else say("half").held(threading.Event(), 1)
    )
    await talk.agent.send("first")
    if ending == "cancelled":
        talk.listen(lambda e: isinstance(e, events.Compacting) and talk.agent.cancel())
    assert (await talk.handle.compact()).status == ending
    await talk.agent.when_idle()
    model.script(say("Noted."))
    talk.agent.send("next")
    await until(lambda: model.requests[-1].fresh == "next")
    assert (
        talk.records(Compacted) == [] and model.requests[-1].said("user", "assistant") == "first\nOLD\nnext"
    )


async def test_a_task_that_ends_during_a_compaction_is_heard_afterwards(start, model, project):
    talk, gate = await start(), threading.Event()
    model.script(
        call("Bash", command=waits_for("go"), run_in_background=True), say("ok"), say("SUM").held(gate)
    )
    await talk.agent.send("first")
    await pid_of(project, "go")

    def end_the_task(event):
        if isinstance(event, events.Compacting):
            (project / "go").touch()
        elif isinstance(event, events.Noticed):
            gate.set()

    talk.listen(end_the_task)
    await talk.handle.compact()
    await talk.handle.when_finished()
    assert len(notices_in(model.requests[-1].fresh)) == 1


async def test_the_cost_report_has_tokens_and_money_or_says_unknown(start, model):
    talk = await start(model="openai:gpt-4o")
    model.script(say("a", usage=(1_000_000, 0)))
    await talk.agent.send("one")
    assert "| 1,000,000 | 0 (0%) | 0 | $2.5000 |" in (await talk.submit("/cost")).text
    talk.handle.set_model("openai:scripted")
    await talk.agent.send("two")
    assert ((await talk.submit("/cost")).text).endswith("| unknown |")


@pytest.mark.parametrize("summary", [call("Bash", command="ls"), say("Half a summ", truncated=True)])
async def test_a_summary_that_is_empty_or_cut_off_replaces_nothing(start, model, summary):
    talk = await start()
    model.script(say("OLD"), summary)
    await talk.agent.send("first")
    assert (await talk.handle.compact()).status == "failed" and talk.records(Compacted) == []


async def test_it_compacts_in_time_for_the_window_that_a_local_server_names(start, model):
    llama_cpp(model, 20_000)
    talk = await start()
    model.script(say("OLD", usage=(17_000, 5)))
    await talk.agent.send("first")
    await talk.agent.send("second")
    assert [bool(request.tools) for request in model.requests] == [True, False, True]


async def test_a_window_too_small_to_work_in_stops_the_turn_before_any_request(start, model):
    ollama(model, 4096)
    outcome = await (await start()).agent.send("first")
    assert (outcome.status, model.requests) == ("failed", []) and "OLLAMA_CONTEXT_LENGTH" in outcome.reason


async def test_a_request_above_a_minutes_allowance_is_compacted(start, model):
    talk = await start()
    model.script(say("OLD"), fail(429, "Request too large for x on tokens per min (TPM): Limit 30000"))
    await talk.agent.send("first")
    assert (await talk.agent.send("second")).status == "completed"
    assert [bool(request.tools) for request in model.requests] == [True, True, False, True]
