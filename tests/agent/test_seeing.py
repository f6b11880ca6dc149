"""The agent sees what the person sees, and hears what they changed."""

import time

import pytest

from codewave.events import Warned
from codewave.protocol import requests as r
from codewave.records import Context
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.repositories import commit, git
from tests.support.waiting import until


async def prompt(talk, model, **more):
    model.script(say("Yes."))
    await talk.request(r.Submit("And this?", **more))
    await talk.handle.when_finished()
    return model.requests[-1].fresh


async def test_the_open_file_and_the_selection_go_with_a_prompt(start, model, project):
    talk = await start(permission_mode="default")
    assert "[Open in the editor: a.py]" in await prompt(talk, model, in_view=r.InView(project / "a.py"))
    sent = await prompt(talk, model, in_view=r.InView(project / "a.py", 7, "x = 1\ny = 2\n"))
    assert sent.endswith("[Selected in the editor: a.py:7-8]\n7\tx = 1\n8\ty = 2")


@pytest.mark.parametrize("name", [".env", "private.md", "../outside.md"])
async def test_what_read_would_not_give_unasked_is_left_out(start, model, project, name):
    talk = await start(permission_mode="default", deny=["Read(private.md)"])
    view = r.InView(write(project / name, "hush").resolve(), 1, "hush")
    assert await prompt(talk, model, in_view=view) == "And this?"
    assert "is not sent" in talk.seen(Warned)[-1].text


async def test_it_is_told_once_of_the_persons_changes_and_not_of_its_own(start, model, project):
    git(project, "init")
    for name in ("edited", "gone", "private"):
        commit(project, name, "1")
    talk = await start(deny=["Read(private)"])
    model.script(call("Bash", command="echo 2 > own"), say("Done."))
    await talk.agent.send("Go.")

    def is_written_later():  # The file system's clock is coarser than ours.
        for name in ("edited", "private"):
            write(project / name, "2")
        return (project / "edited").stat().st_ctime_ns > later

    later = time.time_ns()
    await until(is_written_later)
    (project / "gone").unlink()
    await talk.request(r.SaveFile(project / "saved", b"1", None))
    assert "Read them afresh: edited, gone, saved\n" in await prompt(talk, model)
    assert await prompt(talk, model) == "And this?"
    assert [each.line for each in talk.records(Context)] == ["Changed meanwhile: edited, gone, saved"]
