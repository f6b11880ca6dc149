import json
import os
import resource
import signal
import stat

import pytest

from codewave import CodeWaveError, Workspace, events
from codewave.agent.session import Session
from codewave.core.workspace import saved_sessions
from codewave.engines.native.transcript import to_messages
from codewave.records import Context, Reply, ToolResult, UserMessage
from tests.support.agents import notices_in, opened, talk_in, waits_for
from tests.support.model_server import call, say


async def a_past_session(model, project, prompt="first"):
    async with opened(project) as talk:
        model.script(call("Bash", command="echo é"), say("answer"))
        await talk.agent.send(prompt)
    return talk.agent.session


async def test_the_log_is_private_versioned_json_lines(model, project):
    session = await a_past_session(model, project)
    lines = [json.loads(line) for line in session.path.read_text().splitlines()]
    assert [line["kind"] for line in lines] == ["session", "user", "prefix", "reply", "result", "reply"]
    assert lines[0]["version"] == 2
    assert [stat.S_IMODE(path.stat().st_mode) for path in (session.path, session.path.parent)] == [
        0o600,
        0o700,
    ]


async def test_a_session_comes_back_by_id_by_prefix_and_as_the_latest(model, project):
    older = await a_past_session(model, project, "older")
    newer = await a_past_session(model, project, "line\u2028breaks and half \ud83d")
    os.utime(older.path, (1, 1))
    for settings, expected in (({"continue": True}, newer), ({"resume": older.id[:8]}, older)):
        async with opened(project, **settings) as talk:
            assert talk.agent.session.records == expected.records
            assert talk.agent.session.usage == expected.usage
            assert [summary.title for summary in await saved_sessions(project)][1] == "older"
            assert (await talk_in(talk.workspace)).agent.session.records == []


@pytest.mark.parametrize("settings", [{"continue": True}, {"resume": "../.."}, {"resume": ""}])
async def test_a_session_that_does_not_exist_is_named(start, settings):
    with pytest.raises(CodeWaveError, match=r"no session|not found"):
        await start(**settings)


async def test_an_unused_conversation_leaves_nothing_behind(model, project, home):
    async with opened(project):
        pass
    assert list(home.iterdir()) == []


async def test_a_log_cut_at_any_byte_opens_with_all_that_was_complete(model, project, tmp_path):
    session = await a_past_session(model, project)
    whole, path = session.path.read_bytes(), tmp_path / "cut.jsonl"
    system = json.dumps(session.prefix.system).encode()
    whole = whole.replace(system, b'"Be brief."')
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        lines = whole[: size + 1].count(b"\n")
        complete = max(0, lines - 1 - (lines > 2))  # The first and the third are no records.
        resumed = Session("s", path).reopen()
        resumed.append(UserMessage(text="more"))
        resumed.close()
        again = Session("s", path).reopen()
        again.close()
        assert again.records == resumed.records and again.records[:complete] == session.records[:complete]
        assert [r.status for r in again.records[complete:-1]] == ["interrupted"] * (complete == 2)


async def test_a_damaged_line_in_the_middle_costs_only_itself(model, project):
    session = await a_past_session(model, project)
    lines = session.path.read_bytes().split(b"\n")
    session.path.write_bytes(b"\n".join([*lines[:3], b"\0\xff", b"[]", *lines[4:]]))
    async with opened(project, resume=session.id) as talk:
        assert [type(message) for message in to_messages(talk.agent.session.records)] == [UserMessage, Reply]
        assert (await talk.agent.send("more")).status == "completed"


async def test_a_second_writer_gets_a_clear_message(start, project):
    talk = await start()
    await talk.agent.send("mine")
    async with Workspace.open(project) as other:
        with pytest.raises(CodeWaveError, match="open in another CodeWave"):
            await other.create_agent(resume=talk.agent.session.id)
    with pytest.raises(CodeWaveError, match="already open here"):
        await talk.workspace.create_agent(resume=talk.agent.session.id)


async def test_a_newer_format_is_refused_by_name_and_left_untouched(start, model, project):
    session = await a_past_session(model, project)
    session.path.write_bytes(newer := session.path.read_bytes().replace(b'"version":2', b'"version":7')[:-9])
    with pytest.raises(CodeWaveError, match=f"{session.id}.* version 7"):
        await start(resume=session.id)
    assert session.path.read_bytes() == newer


async def test_a_full_disk_is_said_once_and_nothing_is_lost(home):
    session, seen = Session("s", home / "s.jsonl"), []
    session.listener = seen.append
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        for _ in range(3):
            session.append(Context(text="x" * 100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert ["Cannot save" in event.text for event in seen if isinstance(event, events.Warned)] == [True]
    session.append(Context(text="room again"))
    session.close()
    again = Session("s", session.path).reopen()
    again.close()
    assert again.records == session.records and len(again.records) == 4


async def test_a_task_that_ended_with_the_app_is_reported_once_however_often_it_resumes(model, project):
    async with opened(project) as talk:
        model.script(call("Bash", command=waits_for("go"), run_in_background=True))
        await talk.agent.send("start")
    for asks in (False, True, True):
        async with opened(project, **{"continue": True}) as talk:
            assert ([task.status for task in talk.tasks], talk.agent.status) == (["killed"], "idle")
            if asks:
                await talk.agent.send("and?")
    (notice,) = notices_in(model.requests[-1].said("user"))
    assert "CodeWave exited" in notice["summary"] and len(talk.records(ToolResult)) == 1


async def test_a_kept_task_outlives_its_workspace_and_comes_back_live(model, project):
    async with opened(project) as talk:
        model.script(call("Bash", command=waits_for("go", "echo late; exit 3"), keep=True))
        await talk.agent.send("start")
        await talk.handle.when_finished()
    async with opened(project) as talk:
        assert len(await talk.workspace.kept_elsewhere()) == 1
    async with opened(project, **{"continue": True}) as talk:
        assert talk.tasks[0].running and await talk.workspace.kept_elsewhere() == []
        (project / "go").touch()
        await talk.noticed()
        await talk.agent.when_idle()
    (notice,) = notices_in(model.requests[-1].said("user"))
    assert notice["exit-code"] == "3" and notice["summary"].endswith("late")


async def test_a_rewind_takes_back_the_conversation_the_files_or_both(model, project):
    async with opened(project) as talk:
        for text in ("one", "two", "three"):
            model.script(call("Write", file_path="f", content=text))
            await talk.agent.send(text)
        await talk.handle.rewind(3, conversation=False)
        assert ((project / "f").read_text(), len(talk.agent.session.prompts)) == ("two", 3)
        (project / "f").write_text("mine")
        with pytest.raises(CodeWaveError, match="f"):
            await talk.handle.rewind(2)
        assert len(talk.agent.session.prompts) == 3
        await talk.handle.rewind(2, force=True)
        await talk.agent.send("four")
        assert ((project / "f").read_text(), model.requests[-1].said("user")) == ("one", "one\nfour")
    async with opened(project, **{"continue": True}) as resumed:
        assert resumed.agent.session.prompts == [(1, "one"), (4, "four")]
        assert resumed.agent.session.usage == talk.agent.session.usage


async def test_after_a_rewind_the_model_still_knows_its_running_tasks(start, model):
    talk = await start()
    model.script(call("Bash", command="sleep 300", run_in_background=True))
    await talk.agent.send("start")
    await talk.handle.rewind(1, files=False)
    await talk.agent.send("again")
    assert f"task_id: {talk.tasks[0].id}" in model.requests[-1].fresh


async def test_what_waits_for_the_end_of_a_turn_survives_a_crash_once(start, model, project, tmp_path):
    talk = await start()
    model.script(call("Bash", command=waits_for("go")))
    talk.agent.send("go")
    await talk.attached()
    await talk.conversation.run_command("echo mine")
    talk.agent.inject("context")
    at_the_crash = talk.agent.session.path.read_bytes()
    (project / "go").touch()
    await talk.agent.when_idle()
    for content in (at_the_crash, talk.agent.session.path.read_bytes()):
        (tmp_path / "copy").write_bytes(content)
        for _ in range(2):
            resumed = Session("s", tmp_path / "copy").reopen()
            resumed.close()
            kinds = [record.kind for record in resumed.records if record.kind != "reply"]
            assert kinds == ["user", "result", "command", "context"]
