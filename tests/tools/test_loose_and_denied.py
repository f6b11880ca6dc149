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
        call("Read", path="b", file_path="a"),
    ],
)
async def test_a_name_in_another_spelling_is_understood(project, model, reply):
    (project / "a").write_text("text")
    assert await result_of(project, model, reply) == "1\ttext"
