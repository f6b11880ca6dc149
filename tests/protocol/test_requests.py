import asyncio
import hashlib
import json
import os
import threading

import pytest

from codewave import events
from codewave.errors import UsageError
from codewave.protocol import codec, review
from codewave.protocol import requests as r
from codewave.records import Reply, ToolResult, UserMessage
from tests.support.agents import waits_for
from tests.support.definitions import write
from tests.support.model_server import call, calls, say
from tests.support.waiting import until


def texts(client, kind):
    return [record.text for record in client.snapshot.records if isinstance(record, kind)]


def returned(client):
    return [prompt.id for event in client.seen(events.PromptsReturned) for prompt in event.prompts]


async def test_an_approval_waits_with_nobody_there_and_the_first_answer_wins(served, model, project):
    model.script(calls(("Bash", {"command": "touch a"}), ("Bash", {"command": "touch a"})))
    async with served() as (_, join):
        gone = await join()
        await gone.request(r.Submit("Go."))
        await until(lambda: gone.snapshot.activity.approvals)
        gone.inner.detach()
        one, other = await join(), await join()
        for made, choices in zip(
            one.snapshot.records[1].calls, [("deny", "once"), ("once", "deny")], strict=True
        ):
            [question] = (await until(lambda: other.snapshot.activity.approvals)).values()
            answers = [r.AnswerApproval(question.id, events.Approval(choice)) for choice in choices]
            assert [await one.request(answers[0]), await other.request(answers[1])] == [True, False]
            assert question.call_id == made.id and not other.snapshot.activity.approvals
        await one.request(r.WhenFinished())
        assert [x.status for x in other.snapshot.records if isinstance(x, ToolResult)] == ["denied", "ok"]


async def test_of_two_prompts_with_the_same_text_the_one_named_is_taken_back(served, model):
    model.script(say("First.").held(gate := threading.Event()))
    async with served() as (_, join):
        client = await join()
        prompts = [r.Submit("Same.") for _ in range(3)]
        for prompt in prompts:
            await client.request(prompt)
        await until(lambda: model.requests)
        assert [await client.request(r.TakeBack(prompt.id)) for prompt in prompts[:2]] == [False, True]
        gate.set()
        await client.request(r.WhenFinished())
        assert returned(client) == [prompts[1].id]
        assert [ended.prompts for ended in client.seen(events.TurnEnded)] == [
            (prompts[0].id,),
            (prompts[2].id,),
        ]


@pytest.mark.parametrize("cancels", [1, 2])
async def test_a_prompt_is_held_while_a_turn_stops_and_a_second_cancel_returns_it(served, model, cancels):
    model.script(say("Never.").held(threading.Event()))
    async with served() as (_, join):
        client = await join()
        await client.request(r.Submit("First."))
        await until(lambda: model.requests)
        await client.request(r.Cancel())
        await client.request(held := r.Submit("Held."))
        activity = client.snapshot.activity
        assert (activity.status, activity.queue.prompts) == (
            "terminating",
            (events.Queued(held.id, "Held."),),
        )
        if cancels == 2:
            await client.request(r.Cancel())
        await client.request(r.WhenFinished())
        assert (texts(client, UserMessage), returned(client)) == (
            (["First."], [held.id]) if cancels == 2 else (["First.", "Held."], [])
        )


async def test_prompts_keep_their_order_and_a_cancel_reaches_one_whose_file_is_being_read(
    served, model, project
):
    write(project / "notes", "text")
    async with served() as (_, join):
        client = await join()
        await asyncio.gather(*(client.request(r.Submit(text)) for text in ("See @notes", "Second.")))
        await client.request(r.WhenFinished())
        await asyncio.gather(client.request(late := r.Submit("See @notes again")), client.request(r.Cancel()))
        assert (texts(client, UserMessage), returned(client)) == (["See @notes", "Second."], [late.id])


async def test_a_built_in_command_wins_and_options_reach_every_client(served, model, project):
    write(project / ".codewave/commands/cost.md", "Mine.")
    write(project / ".codewave/commands/greet.md", "Greet $1.")
    async with served() as (_, join):
        one, other = await join(), await join()
        assert await one.request(r.Submit("/cost")) == r.Answer("No model request has been made yet.", True)
        for line in ("/effort high", "/model openai:other", "/mode plan", "/greet you"):
            await one.request(r.Submit(line))
        await one.request(r.WhenFinished())
        assert (other.snapshot.effort, other.snapshot.model, other.snapshot.mode) == (
            "high",
            "openai:other",
            "plan",
        )
        assert texts(other, UserMessage) == ["Greet you."] and "cost" not in other.snapshot.own_commands
        assert (model.requests[0].body["model"], model.requests[0].body["reasoning_effort"]) == (
            "other",
            "high",
        )
        for line, words in (("/nonsense", "no command"), ("/files", "terminal app"), (" ", "no prompt")):
            with pytest.raises(UsageError, match=words):
                await one.request(r.Submit(line))


async def test_files_are_saved_reverted_and_rewound_by_request(served, model, project):
    path = write(project / "a", b"old")
    model.script(call("Edit", file_path="a", old_string="old", new_string="new"))
    async with served(permission_mode="bypass") as (_, join):
        client = await join()
        await client.request(r.Submit("Edit."))
        await client.request(r.WhenFinished())
        changes = await client.request(r.ListChanges())
        assert (changes.by_prompt, changes.prompts) == (((1, changes.files),), ((1, "Edit."),))
        shown = await client.request(review.ListReview())
        (hunk,) = (await client.request(review.GetDiff(shown.scope, *shown.files))).hunks
        assert "-old" in hunk.text and "+new" in hunk.text
        for seen, saved in ((b"old", False), (b"new", True)):
            over = (hashlib.sha256(seen).hexdigest(),)
            assert await client.request(r.SaveFile(path, b"\xffmine", over)) is saved
        for request in (r.RevertFile(changes.files[0]), r.Rewind(1)):
            assert (await client.request(request), path.read_bytes()) == ((path,), b"\xffmine")
        assert await client.request(r.Rewind(1, force=True)) == ()
        assert (path.read_bytes(), texts(client, Reply)) == (b"old", [])


async def test_the_other_requests_and_their_answers_survive_json(served, model, project):
    write(project / ".codewave/workflows/ci.toml", '[[steps]]\nid = "a"\nrun = "true"\n')
    model.script(call("Bash", command=f"read a; echo got $a; {waits_for('end')}", interactive=True))
    async with served(permission_mode="bypass") as (_, join):
        client = await join()
        for request in (r.WarmUp(), r.ReloadSettings(), r.SetOptions("openai:b", "bypass"), r.Submit("Go.")):
            await client.request(request)
        [task] = await until(lambda: len(model.requests) == 2 and client.snapshot.tasks)
        await client.request(r.TypeToTask(task.id, "it\n"))
        await until((project / "end.pid").exists)
        await client.request(r.KeepTask(task.id))
        [measured] = await client.request(r.MeasureTasks())
        assert measured.keep and measured.memory_bytes
        await client.request(r.KeepTask(task.id, keep=False))
        await client.request(r.StopTask(task.id))
        assert "got it" in (await client.request(r.GetTaskOutput(task.id))).text
        assert (await client.request(r.RunTaskAgain(task.id))).command == task.command
        assert await client.request(r.ListWorkflows()) == ("ci",)
        assert await client.request(r.ListKeptElsewhere()) == ()
        assert await client.request(r.GetKeysInUse()) == (os.environ["CODEWAVE_API_KEY"],)
        assert (await client.request(r.GetShell()))[0] == project
        assert await client.request(r.GetFigures()) == (128_000, 0)


def test_a_name_that_is_not_utf8_survives_json(project):
    request = r.SaveFile(project / os.fsdecode(b"caf\xe9"), b"", None)
    assert codec.load(json.loads(codec.encode(request))) == request


@pytest.mark.parametrize("line", ["", "[]", '{"type": "Nonsense"}', '{"type": "TakeBack"}'])
def test_what_is_no_message_is_a_value_error(line):
    with pytest.raises(ValueError):
        codec.load(json.loads(line))
