"""Engines that ignore a cancel, which our own never does."""

import asyncio
import contextlib

from codewave import events
from codewave.agent.session import Session
from codewave.agent.worker import Worker
from codewave.engines.switch import EngineSwitch
from codewave.records import Reply, ToolCall, ToolResult, UserMessage
from tests.support.agents import talk_in
from tests.support.waiting import until


class Stubborn:
    def __init__(self):
        self.give_in, self.told, self.turn = asyncio.Event(), 0, None

    async def run_turn(self, turn):
        self.turn = turn
        calls = [ToolCall(id=name, name="Tool") for name in ("finishes", "hangs", "unbegun")]
        turn.record_reply(Reply(calls=calls))
        turn.begin(calls[0])
        hanging = turn.begin(calls[1])
        while not self.give_in.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await self.give_in.wait()
            self.told += 1
            turn.emit(events.TextDelta("late"))
            hanging.progress("late")
            turn.record_reply(Reply(text="late"))
            turn.finish(ToolResult(call_id="finishes", text="Wrote it."))
            assert turn.begin(calls[2]) is None


async def test_an_engine_that_never_stops_is_left_behind_at_the_limit(home):
    engine, seen, session = Stubborn(), [], Session("s", home / "s.jsonl")
    worker = Worker(session, engine, seen.append, cancel_timeout=0.05)
    outcome = worker.submit(UserMessage(text="go"))
    await until(lambda: engine.turn)
    worker.cancel("stop")
    assert (outcome.result().status, worker.status, engine.told) == ("cancelled", "terminating", 0)
    await until(lambda: worker.status == "idle")
    results = {r.call_id: r.text for r in session.records if isinstance(r, ToolResult)}
    assert "already taken effect" in results["finishes"]
    assert results["hangs"].startswith("Interrupted") and results["unbegun"].startswith("Not run")
    assert "left behind" in next(event.text for event in seen if isinstance(event, events.Warned))

    recorded = list(session.records)
    engine.give_in.set()
    worker.close()
    await worker.exited()
    session.close()
    assert session.records == recorded and "'late'" not in repr((seen, recorded))


async def test_cancel_all_tells_every_agent_before_it_waits_for_any(start, monkeypatch):
    engines, count = [], 20

    async def run_turn(_self, turn):
        engines.append(Stubborn())
        await engines[-1].run_turn(turn)

    monkeypatch.setattr(EngineSwitch, "run_turn", run_turn)
    first = await start(cancel_timeout=600)
    talks = [first] + [await talk_in(first.workspace) for _ in range(count - 1)]
    for talk in talks:
        talk.agent.send("go")
    await until(lambda: len(engines) == count)
    cancelling = asyncio.create_task(first.workspace.cancel_all())
    await until(lambda: all(engine.told for engine in engines))
    assert not cancelling.done()
    for engine in engines:
        engine.give_in.set()
    await cancelling
    assert {talk.agent.status for talk in talks} == {"idle"}
