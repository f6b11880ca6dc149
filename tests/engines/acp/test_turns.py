"""What an outside agent is told, and what becomes of what it says."""

import os

import pytest

from codewave.engines.acp.prompt import MAX_EARLIER_CHARACTERS, Heard
from codewave.events import CallStarted, ReasoningDelta, TextDelta
from codewave.records import Image, Reply, ToolResult, UserMessage
from tests.support.model_server import say
from tests.support.waiting import until


async def test_text_thoughts_calls_and_plans_become_events_and_records(drive, project):
    driven = await drive()
    outcome = await driven.run(f"""
update("agent_thought_chunk", content=text("Hm."))
say("I will "); say("look.")
update("plan", entries=[{{"content": "Look", "status": "in_progress", "priority": "high"}}])
update("news_from_a_later_version")
begin("a", kind="execute", status="pending", rawInput={{}})
update("tool_call_update", toolCallId="a", rawInput={{"command": ["ls", "my files"]}})
end("a", "no such folder", "failed")
edit = {{"type": "diff", "path": "{project}/a.txt", "oldText": "one\\n", "newText": "two\\n"}}
begin("b", kind="edit", status="completed", content=[edit])
say("Done.")
""")
    assert (outcome.status, outcome.text) == ("completed", "Done.")
    assert [event.text for event in driven.seen(TextDelta)] == ["I will ", "look.", "Done."]
    assert driven.seen(ReasoningDelta) == [ReasoningDelta("Hm.")]
    assert [(event.call.name, event.call.arguments) for event in driven.seen(CallStarted)] == [
        ("TodoWrite", {"todos": [{"content": "Look", "status": "in_progress"}]}),
        ("Bash", {"command": "ls 'my files'"}),
        ("Edit", {"file_path": "a.txt"}),
    ]
    first = driven.records(Reply)[0]
    assert (first.reasoning, first.text, first.model) == ("Hm.", "I will look.", "acp:other")
    _plan, listing, edit = driven.records(ToolResult)
    assert (listing.status, listing.text) == ("error", "no such folder")
    assert "-one\n+two\n" in edit.diff


async def test_another_model_can_go_on_after_overlapping_and_unfinished_calls(drive, model):
    driven = await drive(model="openai:scripted")
    driven.handle.set_model("acp:other")
    await driven.run("begin('a'); begin('b'); say('Meanwhile.'); begin('c'); end('b', 'B'); end('a', 'A')")
    await driven.run("begin('a'); end('a', 'A again')")
    driven.handle.set_model("openai:scripted")
    model.script(say("I took over."))
    assert (await driven.agent.send("Go on")).text == "I took over."
    unfinished = "The agent gave no result. The call may have taken effect."
    assert model.requests[-1].results == ["A", "B", unfinished, "A again"]

    driven.handle.set_model("acp:other")
    await driven.run("pass")
    assert "User: Go on\n\nAssistant: I took over." in driven.prompts()[-1]


async def test_a_running_agent_is_told_only_what_is_new(drive):
    driven = await drive()
    await driven.run("say('First.')")
    driven.agent.inject("The build is red.")
    await driven.run("say('Second.')")
    assert driven.prompts() == ["#!say('First.')", "The build is red.\n\n#!say('Second.')"]
    assert len(driven.received("initialize")) == 1


async def test_what_it_says_between_turns_is_shown(drive, project):
    os.mkfifo(project / "news")
    driven = await drive()
    await driven.run("threading.Thread(target=lambda: say(open('news').read())).start()")
    (project / "news").write_text("The build is done.")
    assert await until(driven.warnings) == "other says: The build is done."


async def test_half_a_character_costs_only_itself(drive):
    assert (await (await drive()).run(r"say('\U0001f30a cut \ud83c')")).text == "\U0001f30a cut ?"


async def test_a_huge_result_is_bounded(drive):
    driven = await drive()
    await driven.run("begin('a', rawInput={'query': 'q' * 5_000_000}); end('a', 'x' * 10_000_000)")
    assert driven.agent.session.path.stat().st_size < 70_000
    assert "characters left out" in driven.records(ToolResult)[0].text


@pytest.mark.parametrize(
    ("stop", "status", "truncated"),
    [("max_tokens", "completed", True), ("refusal", "failed", False), ("max_turn_requests", "limit", False)],
)
async def test_stop_reasons(drive, stop, status, truncated):
    driven = await drive()
    assert (await driven.run(f"say('So far'); stop = {stop!r}")).status == status
    assert [(reply.text, reply.truncated) for reply in driven.records(Reply)] == [("So far", truncated)]


async def test_its_mode_is_one_that_asks_or_else_plan(drive):
    driven = await drive("modes")
    for mode in ("bypass", "default", "plan", "default"):
        driven.handle.set_mode(mode)
        await driven.run("pass")
    assert [m["params"]["modeId"] for m in driven.received("session/set_mode")] == [
        "default",
        "plan",
        "default",
    ]


async def test_plan_mode_warns_of_an_agent_that_has_none(drive):
    driven = await drive(permission_mode="plan")
    await driven.run("pass")
    assert "has no plan mode" in driven.warnings()


def test_a_fresh_agent_gets_the_end_of_a_long_conversation():
    history = [
        record for n in range(100) for record in (UserMessage(text=f"ask {n}"), Reply(text="x" * 9000))
    ]
    [block] = Heard().prompt([*history, UserMessage(text="Now this.")], takes_images=False)
    assert len(block.text) < MAX_EARLIER_CHARACTERS + 500
    assert "ask 99" in block.text
    assert "ask 0" not in block.text
    assert block.text.endswith("</earlier-conversation>\n\nNow this.")


def test_images_go_only_to_agents_that_take_them():
    history = [UserMessage(text="See", images=(Image(media_type="image/png", base64="AAAA"),))]
    assert Heard().prompt(history, takes_images=True)[1].data == "AAAA"
    [block] = Heard().prompt(history, takes_images=False)
    assert "attached an image" in block.text


def test_an_agent_that_heard_rewound_prompts_is_not_used_again():
    heard, history = Heard(), [UserMessage(text="One"), Reply(text="Yes")]
    heard.catch_up(history)
    assert heard.is_start_of([*history, UserMessage(text="Two")])
    assert not heard.is_start_of([UserMessage(text="Other")])
    assert not heard.is_start_of([UserMessage(text="One"), Reply(text="Yes"), UserMessage(text="Two")])
