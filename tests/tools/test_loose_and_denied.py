import json

import pytest

from codewave import Workspace
from tests.support.model_server import call


async def result_of(project, model, reply, **settings):
    model.script(reply)
    async with Workspace.open(project, **settings) as workspace:
        await (await workspace.create_agent()).agent.send("Go")
    return model.requests[-1].results[-1]


async def test_a_list_may_come_as_json_text(project, model):
    reply = call("TodoWrite", todos=json.dumps([{"content": "Look"}]))
    assert await result_of(project, model, reply) == "0 of 1 done."


async def test_a_rule_can_deny_skills(project, model):
    (folder := project / ".codewave/skills/ship").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: ship\ndescription: Ships\n---\nShip it.\n")
    assert "denies" in await result_of(project, model, call("Skill", skill="ship"), deny=["Skill"])


@pytest.mark.parametrize(
    "reply",
    [
        call("read", file_path="a"),
        call("functions.Read", filePath="a", offset=""),
        call("Read", path="a"),
    ],
)
async def test_a_name_in_another_spelling_is_understood(project, model, reply):
    (project / "a").write_text("text")
    assert await result_of(project, model, reply) == "1\ttext"


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (call("Read", path="b", file_path="a"), "1\ttext\n[Read does not take 'path', and ran without.]"),
        (
            call("TodoWrite", todos=[{"content": "Look", "activeForm": "Looking"}] * 2),
            "0 of 2 done.\n[TodoWrite does not take 'activeForm', and ran without.]",
        ),
        (
            call("Bash", command="cat a", dangerouslyDisableSandbox=False),
            "text\n[Bash does not take 'dangerouslyDisableSandbox', and ran without.]",
        ),
    ],
)
async def test_an_unknown_argument_that_can_do_no_harm_is_named(project, model, reply, result):
    (project / "a").write_text("text")
    assert await result_of(project, model, reply) == result


@pytest.mark.parametrize(
    "reply",
    [call("Write", file_path="a", content="more", append=True), call("Bash", command="rm a", cwd="b")],
)
async def test_nothing_is_changed_by_a_call_that_is_half_understood(project, model, reply):
    (project / "a").write_text("text")
    assert "so nothing was done. It takes" in await result_of(project, model, reply, permission_mode="bypass")
    assert (project / "a").read_text() == "text"


@pytest.mark.parametrize(("deny", "given"), [([], True), (["Read(private.md)"], False)])
async def test_a_link_makes_no_skill_of_a_denied_file(project, model, deny, given):
    (project / "private.md").write_text("hunter2")
    (folder := project / ".codewave/skills/ship").mkdir(parents=True)
    (folder / "SKILL.md").symlink_to(project / "private.md")
    result = await result_of(project, model, call("Skill", skill="ship"), deny=deny)
    assert ("hunter2" in result, "hunter2" in json.dumps(model.requests[0].body)) == (given, given)
