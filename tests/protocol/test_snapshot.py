"""A snapshot taken at any moment, plus the later events, equals what a listener saw from the start."""

import asyncio
import contextlib
import json
import random

import pytest

from codewave import CodeWaveError, events
from codewave.protocol import codec
from codewave.protocol import requests as r
from tests.support.model_server import call, calls, fail, say
from tests.support.waiting import until

REPLIES = [
    say(["Some ", "words ", "\ud83d in ", "pieces."], reasoning="Hm."),
    say(["Cut ", "short."]).dropped(1),
    fail(500, "Busy."),
    call("Bash", command="echo out; touch a"),
    call("Bash", command="seq 3; sleep 0.05", run_in_background=True),
    call("Bash", command="echo long; sleep 0.2"),
    call("Write", file_path="notes", content="text"),
    calls(("Glob", {"pattern": "*"}), ("Agent", {"description": "Look", "prompt": "Look."})),
]


def any_request(choose, snapshot):
    activity = snapshot.activity
    possible = [
        *[r.Submit("Go on.")] * 4,
        r.Submit("Also this.", steer=True),
        r.Submit(
            choose(["/compact", "/effort low", "/effort default", "/mode accept-edits", "/model openai:b"])
        ),
        *(r.RunOwnCommand("echo mine"), r.Cancel(), r.Background(), r.Rewind(choose([1, 2, 3]), force=True)),
        *(r.TakeBack(prompt.id) for prompt in activity.queue.prompts),
        *(
            r.AnswerApproval(each, events.Approval(choose(["once", "once", "deny"])))
            for each in [*activity.approvals] * 9
        ),
        *(r.StopTask(task.id) for task in snapshot.tasks if task.running),
    ]
    return choose(possible)


def as_json(client):
    """Unlike `==`, this compares the ids of approvals too."""
    return json.loads(codec.encode(client.snapshot))


async def asked(client, request):
    with contextlib.suppress(CodeWaveError):  # such as a rewind to a prompt that is not there
        await client.request(request)


@pytest.mark.parametrize("seed", range(6))
async def test_every_client_comes_to_the_same_whenever_it_joined(served, model, seed):
    chance, script = random.Random(seed), random.Random(seed)
    model.policy = lambda request: script.choice(REPLIES) if request.tools else say("A summary.")
    async with served() as (workspace, join), asyncio.TaskGroup() as requests:
        clients = [first := await join()]

        def has_seen_enough():
            return len(clients) > 1 and first.seen(events.TextDelta) and first.seen(events.ApprovalAsked)

        for step in range(2000):
            if step >= 60 and has_seen_enough():  # A slow machine gets less done in a step.
                break
            first.has_heard.clear()
            requests.create_task(asked(chance.choice(clients), any_request(chance.choice, first.snapshot)))
            for _ in range(chance.randrange(1, 6)):
                # Any moment will do, but those after an event differ most.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.01):
                        await first.has_heard.wait()
                first.has_heard.clear()
                latest = await join()
                assert as_json(latest) == as_json(first)
                clients.append(latest) if chance.random() < 0.05 else latest.inner.detach()
        await first.request(r.Cancel())
        await workspace.conversations[0].handle.dispose()
    await until(lambda: first.snapshot.activity.status == "disposed")
    assert all(as_json(client) == as_json(first) for client in clients)
    assert has_seen_enough()
