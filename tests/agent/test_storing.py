"""Sessions and checkpoints when the state folder is deleted, refuses writes, or is open to others."""

import contextlib
import os
import shutil

import pytest

from codewave import CodeWaveError, Workspace, events
from codewave.records import ToolResult
from tests.support.agents import opened
from tests.support.model_server import call, say
from tests.support.waiting import until


async def writes(talk, model, text):
    model.script(call("Write", file_path="f", content=text), say("Done."))
    await talk.agent.send(text)


@contextlib.contextmanager
def refusing(home):
    """A file in the way stops root too."""
    shutil.rmtree(home / "projects", ignore_errors=True)
    (home / "projects").touch()
    yield
    (home / "projects").unlink()


def open_to_others(home):
    return [path for path in (home, *home.rglob("*")) if path.stat().st_mode & 0o077]


async def test_a_deleted_state_folder_is_filled_afresh(model, project, home):
    (project / "f").write_text("mine")
    async with opened(project) as talk:
        await writes(talk, model, "one")
        await talk.conversation.checkpoints.changes()
        shutil.rmtree(home)
        await writes(talk, model, "two")
        async with Workspace.open(project) as other:
            with pytest.raises(CodeWaveError, match="open in another CodeWave"):
                await other.create_agent(resume=talk.agent.session.id)
    assert (talk.seen(events.Warned), open_to_others(home)) == ([], [])
    async with opened(project, **{"continue": True}) as resumed:
        assert resumed.agent.session.records == talk.agent.session.records
        with pytest.raises(CodeWaveError, match="no longer kept"):
            await resumed.handle.rewind(1)
        await resumed.handle.rewind(2)
    assert (project / "f").read_text() == "one"


@pytest.mark.parametrize("backup", [False, True])
async def test_a_log_that_was_deleted_or_replaced_is_whole_again_at_the_end(model, project, backup):
    async with opened(project) as talk:
        await talk.agent.send("one")
        log = talk.agent.session.path
        older = log.read_bytes()
        await talk.agent.send("two")
        whole = log.read_bytes()
        log.unlink()
        if backup:
            log.write_bytes(older)
    assert log.read_bytes() == whole


async def test_what_was_refused_is_saved_unprompted_and_then_no_timer_runs(start, model, home):
    talk = await start()
    session, checkpoints = talk.agent.session, talk.conversation.checkpoints
    with refusing(home):
        await writes(talk, model, "one")
        await until(lambda: len(talk.seen(events.Warned)) == 2)
        assert len(talk.workspace.unsaved()) == 2
    await until(
        lambda: session.path.exists() and (session.path.parent / "checkpoints/journal.jsonl").exists()
    )
    await until(checkpoints._saver.done)
    assert (session._retry, talk.workspace.unsaved(), len(talk.seen(events.Warned))) == (None, [], 2)


async def test_closing_says_what_is_not_saved(model, project, home):
    with refusing(home):
        async with opened(project) as talk:
            await writes(talk, model, "one")
    messages, checkpoints = talk.workspace.unsaved()
    assert talk.agent.session.id in messages and str(project / "f") in checkpoints
    assert [warned.text for warned in talk.seen(events.Warned)][-2:] == [messages, checkpoints]


async def test_a_subagents_unsaved_history_is_named(start, model, home):
    talk = await start()
    with refusing(home):
        model.script(call("Agent", description="Look", prompt="Look"), say("Seen."), say("Done."))
        await talk.agent.send("Go")
    assert any("history of subagent" in warned.text for warned in talk.seen(events.Warned))


async def test_new_state_is_private_under_any_umask(model, project, home):
    home.rmdir()
    umask = os.umask(0)
    try:
        async with opened(project) as talk:
            await writes(talk, model, "one")
            model.script(call("Bash", command="echo x", run_in_background=True))
            await talk.agent.send("two")
    finally:
        os.umask(umask)
    assert open_to_others(home) == []


async def test_a_state_folder_that_holds_the_project_keeps_its_mode(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEWAVE_HOME", str(tmp_path))
    (tmp_path / "history").mkdir()
    (tmp_path / "history" / "link").symlink_to(project)
    for folder in (tmp_path, project, tmp_path / "history"):
        folder.chmod(0o755)
    async with Workspace.open(project):
        modes = [folder.stat().st_mode & 0o777 for folder in (tmp_path, project, tmp_path / "history")]
    assert modes == [0o755, 0o755, 0o700]


@pytest.mark.parametrize("mode", ["accept-edits", "bypass"])
async def test_the_key_in_a_checkpoint_never_reaches_the_model(start, model, project, mode):
    key = os.environ["CODEWAVE_API_KEY"]
    (project / "f").write_text(key)
    talk = await start(permission_mode=mode)
    await writes(talk, model, "one")
    (changed,) = await talk.conversation.checkpoints.changes()
    copy = talk.agent.session.path.parent / "checkpoints" / changed.before
    assert copy.read_text() == key
    model.script(call("Read", file_path=str(copy)), call("Bash", command=f"cat {copy}"), say("Done."))
    await talk.agent.send("Look")
    statuses = [result.status for result in talk.records(ToolResult)[-2:]]
    assert statuses == ["ok" if mode == "bypass" else "denied"] * 2
    assert key not in model.requests[-1].said("user", "assistant", "tool")
