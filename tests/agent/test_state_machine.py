"""Random mixes of all that can happen to an agent, with real processes and a real model server."""

import asyncio
import collections
import contextlib
import itertools
import os
import tempfile
import threading
from pathlib import Path

import psutil
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from codewave import AgentTerminating, CodeWaveError, events
from codewave.agent.session import unanswered_calls
from codewave.records import Context, Notice, UserMessage
from tests.support.agents import notices_in, opened, waits_for
from tests.support.model_server import call, say
from tests.support.waiting import until

KINDS = ("answer", "stream", "command", "background", "subagent", "attached-subagent")


class Mix(RuleBasedStateMachine):
    """Each prompt is `KIND NAME`. What it starts ends when NAME is opened."""

    def __init__(self, model, folder):
        super().__init__()
        self.model, self.project = model, Path(tempfile.mkdtemp(dir=folder))
        self.names, self.gates, self.outcomes, self.injected = itertools.count(), {}, [], []
        self.processes_before = set(psutil.Process().children(recursive=True))
        model.policy, self.first_request = self.reply, len(model.requests)
        self.runner, self.stack = asyncio.Runner(), contextlib.AsyncExitStack()
        self.talk = self.runner.run(self.stack.enter_async_context(opened(self.project)))
        self.agent = self.talk.agent

    def reply(self, request):
        kind, _, name = request.fresh.rpartition("\n")[2].partition(" ")
        if name not in self.gates or kind == "answer":
            return say("Noted.")
        if kind in ("command", "background"):
            return call("Bash", command=waits_for(name), run_in_background=kind == "background")
        if kind == "stream":
            return say(["a ", "b"]).held(self.gates[name], after=1)
        return call("Agent", description=name, prompt=f"stream {name}", run_in_background=kind == "subagent")

    def on_loop(self, action):
        async def act():
            return action()

        return self.runner.run(act())

    def open(self, name):
        self.gates[name].set()
        (self.project / name).touch()

    def still_closed(self):
        return [name for name, gate in self.gates.items() if not gate.is_set()]

    @rule(kind=st.sampled_from(KINDS), steer=st.booleans())
    def prompt(self, kind, steer):
        name = f"n{next(self.names)}"
        self.gates[name] = threading.Event()

        def submit():
            status = self.agent.status
            try:
                self.outcomes.append((self.agent.steer if steer else self.agent.send)(f"{kind} {name}"))
            except CodeWaveError as error:
                assert status in ("terminating", "disposed")
                assert isinstance(error, AgentTerminating) == (status == "terminating")
            else:
                assert status in ("idle", "running") and self.agent.status == "running"

        self.on_loop(submit)

    @precondition(lambda self: self.agent.status != "disposed")
    @rule()
    def inject(self):
        self.injected.append(f"context {len(self.injected)}")
        self.on_loop(lambda: self.agent.inject(self.injected[-1]))

    @rule()
    def cancel(self):
        def cancel():
            was_running = self.agent.status == "running"
            self.agent.cancel()
            assert self.agent.status == "terminating" or not was_running
            assert all(outcome.done() for outcome in self.outcomes)

        self.on_loop(cancel)

    @rule()
    def ctrl_b(self):
        self.on_loop(self.talk.handle.background)

    @precondition(still_closed)
    @rule(data=st.randoms(use_true_random=False))
    def end_some_work(self, data):
        self.open(data.choice(self.still_closed()))

    @rule(events_awaited=st.integers(1, 12))
    def let_things_happen(self, events_awaited):
        """How far they get only varies the mix; no check depends on it."""

        async def happen():
            target = len(self.talk.events) + events_awaited
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(until(lambda: len(self.talk.events) >= target), 0.04)

        self.runner.run(happen())

    @rule(really=st.integers(0, 7))
    def dispose(self, really):
        if really == 7:
            self.runner.run(self.talk.handle.dispose())
            assert self.agent.status == "disposed" and not any(task.running for task in self.talk.tasks)

    @invariant()
    def idle_means_all_is_settled(self):
        if self.agent.status in ("idle", "disposed"):
            assert all(outcome.done() for outcome in self.outcomes)
            assert unanswered_calls(self.agent.session.records) == []

    def teardown(self):
        with self.runner:
            try:
                self.runner.run(self.run_to_the_end())
            finally:
                self.runner.run(self.stack.aclose())
            assert asyncio.all_tasks(self.runner.get_loop()) == set()
        assert set(psutil.Process().children(recursive=True)) <= self.processes_before
        assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == os.fspath(self.project)]

    async def run_to_the_end(self):
        for name in self.gates:
            self.open(name)
        await self.talk.handle.when_finished()
        assert all(outcome.done() for outcome in self.outcomes) and self.model.faults == []
        assert [record.text for record in self.talk.records(Context)] == self.injected
        heard = collections.Counter(notice.task.id for notice in self.talk.records(Notice))
        assert set(heard.values()) <= {1}
        self.check_one_turn_at_a_time()
        if self.agent.status != "disposed":
            await self.agent.send("last")
            told = collections.Counter(n["task-id"] for n in notices_in(self.model.requests[-1].said("user")))
            assert told == heard == {task.id: 1 for task in self.talk.tasks}
        for request in self.model.requests[self.first_request :]:
            assert "Agent" in request.tools or request.said("user", "assistant").startswith("stream n")
            assert "Agent" in request.tools or "\n" not in request.said("user", "assistant")

    def check_one_turn_at_a_time(self):
        """No prompt or notice enters the history while a call is open or a reply streams."""
        records, streaming = [], False
        for event in self.talk.events:
            if isinstance(event, events.Recorded):
                if isinstance(event.record, UserMessage | Notice):
                    assert not streaming and unanswered_calls(records) == []
                records.append(event.record)
                streaming = streaming and event.record.kind == "usage"
            streaming = streaming or isinstance(event, events.TextDelta)


def test_every_mix_keeps_the_promises(model, tmp_path):
    limits = settings(max_examples=40, stateful_step_count=30, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Mix(model, tmp_path), settings=limits)
