"""What a person does to a file is never overwritten by an agent that has not seen it."""

import json
import time

import pytest

from codewave.protocol.requests import Submit
from codewave.records import ToolResult, UserMessage
from tests.support.agents import opened
from tests.support.model_server import call, say

READ = call("Read", file_path="notes")
WRITE = call("Write", file_path="notes", content="the agent's\n")
EDIT = call("Edit", file_path="notes", old_string="first", new_string="the agent's")


@pytest.fixture
def notes(project):
    (project / "notes").write_text("first\n")
    return project / "notes"


def add_a_line(path):
    """Again, until the file system's coarse clock has moved on."""
    text, began = path.read_text() + "mine\n", time.time_ns()
    while path.stat().st_ctime_ns < began + 2_000_000:
        path.write_text(text)


async def does(talk, model, *steps):
    """Gives the statuses of one turn's calls."""
    before = len(talk.records(ToolResult))
    model.script(*steps, say("Done."))
    await talk.agent.send("Go")
    return [result.status for result in talk.records(ToolResult)[before:]]


async def mentions(talk):
    attached, _ = await talk.conversation.attach(Submit("@notes"))
    return talk.conversation.worker.submit(UserMessage(text="@notes", attached=attached))


@pytest.mark.parametrize("change", [WRITE, EDIT], ids=["Write", "Edit"])
@pytest.mark.parametrize("way", ["read", "written", "attached", "compacted"])
async def test_after_a_resume_a_persons_line_must_be_read_first(model, project, notes, way, change):
    async with opened(project) as talk:
        if way == "attached":
            await (await mentions(talk))
        else:
            written = call("Write", file_path="notes", content="first\nsecond\n")
            assert await does(talk, model, written if way == "written" else READ) == ["ok"]
        if way == "compacted":
            model.script(say("A summary."))
            await talk.handle.compact()
    add_a_line(notes)
    async with opened(project, **{"continue": True}) as talk:
        assert await does(talk, model, change) == ["error"]
        assert "Read it again" in model.requests[-1].said("tool") and notes.read_text().endswith("mine\n")
        assert await does(talk, model, READ, change) == ["ok", "ok"]


@pytest.mark.parametrize("way", ["read", "attached"])
async def test_a_file_that_was_only_touched_needs_no_second_read(model, project, notes, way):
    async with opened(project) as talk:
        await does(talk, model)
        add_a_line(notes)
        await (await mentions(talk) if way == "attached" else does(talk, model, READ))
    notes.touch()
    async with opened(project, **{"continue": True}) as talk:
        assert await does(talk, model, WRITE, call("Write", file_path="notes", content="more")) == ["ok"] * 2


async def test_a_session_that_has_no_digests_protects_the_line_too(model, project, notes):
    async with opened(project) as talk:
        await does(talk, model, READ)
    log = talk.agent.session.path
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    log.write_text("".join(json.dumps({k: e[k] for k in e if k != "seen"}) + "\n" for e in entries))
    add_a_line(notes)
    async with opened(project, **{"continue": True}) as talk:
        assert await does(talk, model, WRITE, READ, WRITE) == ["error", "ok", "ok"]


async def test_a_read_that_was_rewound_does_not_count(start, model, notes):
    talk = await start()
    await does(talk, model, READ)
    add_a_line(notes)
    await does(talk, model, READ)
    await talk.handle.rewind(2)
    assert await does(talk, model, WRITE) == ["error"]


async def test_after_a_rewind_of_files_the_earlier_read_counts_again(start, model, notes):
    talk = await start()
    await does(talk, model, READ)
    await does(talk, model, WRITE)
    await talk.handle.rewind(2)
    assert await does(talk, model, EDIT) == ["ok"]


async def test_a_file_attached_to_a_withdrawn_prompt_was_not_seen(start, model, notes):
    talk = await start()
    await does(talk, model, READ)
    add_a_line(notes)
    (await mentions(talk)).cancel()
    assert await does(talk, model, WRITE) == ["error"]


@pytest.mark.parametrize("changed", [False, True])
async def test_a_file_known_from_a_command_is_overwritten_only_if_unchanged(start, model, notes, changed):
    talk = await start()
    await does(talk, model, call("Bash", command="cat notes"))
    if changed:
        add_a_line(notes)
    assert await does(talk, model, WRITE) == ["error" if changed else "ok"]


async def test_an_edit_needs_no_read_of_a_new_file(start, model, notes):
    talk = await start()
    await does(talk, model)
    add_a_line(notes)
    assert (await does(talk, model, EDIT), notes.read_text()) == (["ok"], "the agent's\nmine\n")
