import json

import pytest

from codewave import events
from codewave.agent.session import Session
from codewave.records import BackgroundTask, Notice, Reply, UserMessage
from tests.support.agents import opened
from tests.support.model_server import call, say

DAMAGES = {
    "zeroed": lambda line: b"\0" * len(line),
    "cut": lambda line: line[:20],
    "wrong type": lambda line: line.replace(b'"text":', b'"text":1,"x":').replace(
        b'"version":2', b'"version":[]'
    ),
}


def rewrite(log, change, numbered=True):
    entries = [json.loads(line) for line in log.read_bytes().splitlines()]
    kept = [{k: v for k, v in entry.items() if numbered or k != "promptNumber"} for entry in entries]
    lines = change([json.dumps(entry, separators=(",", ":")).encode() for entry in kept])
    log.write_bytes(b"\n".join(lines) + b"\n")


def at(needle, damage):
    return lambda lines: [damage(line) if needle in line else line for line in lines]


async def writes(talk, model, *texts):
    for text in texts:
        model.script(call("Write", file_path=text, content="x"), say("Done."))
        await talk.agent.send(text)


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("needle", [b'"kind":"session"', b'"text":"two"', b'"text":"three"'])
async def test_it_opens_and_a_rewind_undoes_the_right_turn(model, project, needle, damage, numbered):
    async with opened(project) as talk:
        await writes(talk, model, "one", "two", "three")
    rewrite(talk.agent.session.path, at(needle, DAMAGES[damage]), numbered)
    async with opened(project, **{"continue": True}) as talk:
        await writes(talk, model, "four")
        assert ["1 damaged line" in warned.text for warned in talk.seen(events.Warned)] == [True]
    async with opened(project, **{"continue": True}) as talk:
        assert talk.agent.session.prompts[-1] == (4, "four")
        for number, left in ((4, {"one", "two", "three"}), (3, {"one", "two"}), (2, {"one"})):
            await talk.handle.rewind(number)
            assert {path.name for path in project.iterdir()} == left
            assert len(talk.agent.session.prompts) == len(left)


def prompts_after(path, records, change, numbered):
    session = Session("s", path)
    for record in records:
        session.append(record)
    session.close()
    rewrite(path, change, numbered)
    session = Session("s", path).reopen()
    session.close()
    return session.prompts


def test_a_whole_turn_may_be_missing(tmp_path):
    records = [record for text in "abc" for record in (UserMessage(text=text), Reply(text=text))]
    gone = at(b'"text":"b"', lambda _line: b"")
    assert prompts_after(tmp_path / "log", records, gone, numbered=True) == [(1, "a"), (3, "c")]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("needle", [b'"kind":"notice"', b"first answer"])
def test_another_damaged_line_is_not_taken_for_a_prompt(tmp_path, needle, numbered):
    notice = Notice(task=BackgroundTask(id="b1", type="shell", start_time=1, output_path="log"))
    records = [UserMessage(text="a"), Reply(text="first answer"), notice, Reply(), UserMessage(text="b")]
    cut = at(needle, DAMAGES["cut"])
    assert prompts_after(tmp_path / "log", records, cut, numbered) == [(1, "a"), (2, "b")]
