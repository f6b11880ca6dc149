import asyncio
import json
import os
import shutil
import signal
import threading

import pytest

from codewave import events
from codewave.errors import SessionError, UsageError
from codewave.host import http, remote
from codewave.host.registry import running_apps
from codewave.host.server import ServedWorkspace
from codewave.protocol import requests as r
from codewave.records import Context, Interruption, Notice, Reply, UserMessage
from tests.support.agents import pid_of, waits_for
from tests.support.definitions import write
from tests.support.hosts import host_pids, hosted
from tests.support.model_server import call, say
from tests.support.waiting import alive, until

BYPASS = {"permission_mode": "bypass"}


@pytest.fixture
async def join(project, home, model):
    async with hosted(project, home) as join:
        yield join


async def answered(screen, text):
    await screen.request(r.Submit(text))
    return await screen.request(r.WhenFinished())


async def gone(screen):
    await until(lambda: not alive(screen.pid), "the host's exit")


async def listed(screen, **fields):
    for _ in range(2000):
        for line in await screen.opener.live():
            if line.pid == screen.pid and fields.items() <= vars(line).items():
                return line
        await asyncio.sleep(0.01)
    raise AssertionError(f"{fields} never came to be in {await screen.opener.live()}")


async def test_a_turn_and_its_tasks_go_on_without_a_screen_and_then_the_host_exits(join, model, project):
    model.script(call("Bash", command=waits_for("a"), run_in_background=True), say("Started."), say("Heard."))
    first = await join(**BYPASS)
    await first.request(r.Submit("Go."))
    first.client.detach()
    await pid_of(project, "a")
    await listed(first, status="working", running_tasks=1, last_line="Started.", title="Go.")
    (project / "a").touch()
    await gone(first)
    back = await join(**{"continue": True})
    assert back.texts(Reply)[-1] == "Heard." and back.snapshot.mode == "default"
    assert sum(isinstance(record, Notice) for record in back.snapshot.records) == 1


async def test_a_second_screen_joins_in_mid_reply_and_both_get_the_rest(join, model):
    model.script(say(["One ", "two ", "three."]).held(gate := threading.Event(), after=2))
    first = await join()
    await first.request(r.Submit("Go."))
    await until(lambda: "".join(first.snapshot.activity.reply) == "One two ")
    second = await join(first.snapshot.session_id[:5], model="openai:other")
    assert (second.pid, second.snapshot.activity.as_events()) == (first.pid, [events.TextDelta("One two ")])
    gate.set()
    for screen in (first, second):
        await screen.request(r.WhenFinished())
    assert first.snapshot == second.snapshot and first.snapshot.model == "openai:other"
    assert [event.text for event in second.seen(events.TextDelta)] == ["three."]


async def test_a_client_that_does_not_follow_gets_no_pieces_and_then_the_whole(join, model):
    model.script(say(["One ", "two."]).held(threading.Event(), after=1))
    first = await join()
    second = await join(first.snapshot.session_id)
    await second.request(r.Follow(False))
    await first.request(r.Submit("Go."))
    await until(lambda: first.snapshot.activity.reply)
    await second.request(r.Follow(True))
    assert (second.seen(events.TextDelta), second.snapshot.activity.reply) == ([], ["One "])


async def test_a_screen_that_stops_reading_holds_nothing_up_and_then_catches_up(join):
    first = await join()
    stalled = await join(first.snapshot.session_id)
    stalled.client._writer.transport.pause_reading()
    await answered(first, "x" * 2_000_000)
    await asyncio.gather(*(first.request(r.Submit(f"/rename n{number}")) for number in range(1500)))
    stalled.client._writer.transport.resume_reading()
    await until(lambda: stalled.snapshot == first.snapshot)
    assert len(stalled.seen(events.Resynced)) == 1 and len(stalled.seen(events.Renamed)) < 1000


async def test_a_question_waits_for_a_screen_but_no_longer_than_linger(join, model, project):
    model.script(*[call("Bash", command="touch a")] * 2)
    first = await join(host={"linger": 1.5})
    await first.request(r.Submit("Go."))
    await listed(first, status="waiting", question="Bash touch a")
    await first.request(r.Leave("quit"))
    second = await join(first.snapshot.session_id)
    [question] = second.snapshot.activity.approvals
    await second.request(r.AnswerApproval(question, events.Approval("once")))
    await until(lambda: (project / "a").exists() and second.snapshot.activity.approvals)
    await second.request(r.Submit("Queued."))
    second.client.detach()
    await gone(second)
    third = await join(first.snapshot.session_id)
    ending = [record for record in third.snapshot.records if isinstance(record, Interruption | Context)]
    assert ["host.linger" in str(record) for record in ending] == [True, True]
    claim = r.Claim(tuple(third.snapshot.activity.returned))
    assert [await third.request(claim) for _ in range(2)] == [("Queued.",), ()]


@pytest.mark.parametrize(
    ("on_exit", "how", "host_lives", "command_lives"),
    [
        *[("ask", how, True, True) for how in (None, "quit", "detach")],
        *[("ask", how, False, False) for how in ("end", "stop")],
        ("stop", None, False, False),
        ("stop", "detach", True, True),
        *[("keep", how, False, True) for how in (None, "end")],
    ],
)
async def test_what_the_last_screens_leaving_does(
    join, model, project, on_exit, how, host_lives, command_lives
):
    model.script(call("Bash", command=waits_for("a"), service=True))
    screen = await join(tasks={"on_exit": on_exit}, **BYPASS)
    await answered(screen, "Go.")
    command = await pid_of(project, "a")
    other = await join(screen.snapshot.session_id)
    await other.request(r.Leave("end"))
    if how:
        await screen.request(r.Leave(how))
    screen.client.detach()
    if host_lives:
        assert (await join(screen.snapshot.session_id)).pid == screen.pid
    else:
        await gone(screen)
    assert alive(command) == command_lives
    (project / "a").touch()
    await until(lambda: not alive(command))


async def test_a_dead_host_stops_its_commands_and_loses_no_queued_prompt(join, model, project, home):
    model.script(call("Bash", command=waits_for("a")))
    screen = await join(**BYPASS)
    for text in ("Go.", "Queued."):
        await screen.request(r.Submit(text))
    command = await pid_of(project, "a")
    await until(lambda: any("Queued." in path.read_text() for path in home.rglob("notes.json")))
    os.kill(screen.pid, signal.SIGKILL)
    await until(lambda: screen.seen(events.Disconnected) and not alive(command))
    with pytest.raises(remote.HostGone):
        await screen.request(r.Cancel())
    assert [session.was_interrupted for session in await screen.opener.earlier()] == [True]
    back = await join(screen.snapshot.session_id)
    assert (back.texts(UserMessage), [*back.snapshot.activity.returned.values()]) == (["Go."], ["Queued."])
    assert any("cut short" in warning for warning in back.snapshot.warnings)


async def test_a_prompt_that_was_logged_just_before_a_crash_is_not_offered_again(join, home):
    screen = await join()
    for text in ("Again.", "Next."):
        await screen.request(r.Submit(text))
        await screen.request(r.WhenFinished())
    os.kill(screen.pid, signal.SIGKILL)
    await until(lambda: screen.seen(events.Disconnected))
    (log,) = home.rglob("session.jsonl")
    log.with_name("notes.json").write_text('{"unsent": ["Next.", "Again."], "lastPrompt": 1}')
    back = await join(screen.snapshot.session_id)
    assert [*back.snapshot.activity.returned.values()] == ["Again."]


async def test_a_resumed_conversation_keeps_its_name_model_and_mode_unless_a_flag_says_otherwise(
    join, tmp_path
):
    first = await join()
    for line in ("/rename Fix  it", "/model openai:kept", "/mode plan", "Hello there."):
        await answered(first, line)
    await first.request(r.Leave("quit"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for flags, options in (({}, ("openai:kept", "plan")), ({"model": "openai:b"}, ("openai:b", "plan"))):
        back = await join("fix it", elsewhere, **flags)
        assert (back.snapshot.model, back.snapshot.mode, back.snapshot.folder) == (
            *options,
            first.snapshot.folder,
        )
        await back.request(r.Leave("quit"))
    found = [await back.opener.earlier(words, everywhere=True) for words in ("fix THERE", "absent")]
    assert [[session.name for session in sessions] for sessions in found] == [["Fix it"], []]


async def test_a_fork_has_the_history_and_goes_its_own_way(join, model, project):
    model.script(call("Write", file_path="a", content="1\n2\n"))
    first = await join(**BYPASS)
    await answered(first, "One.")
    await listed(first, lines_changed=(2, 0))
    fork = await join(await first.request(r.Fork()))
    await answered(fork, "Two.")
    assert [screen.texts(UserMessage) for screen in (first, fork)] == [["One."], ["One.", "Two."]]
    assert await fork.request(r.Rewind(1)) == () and not (project / "a").exists()


async def test_two_launches_at_once_share_one_host(join):
    first = await join()
    await answered(first, "One.")
    await first.request(r.Leave("quit"))
    screens = await asyncio.gather(*(join(first.snapshot.session_id) for _ in range(2)))
    assert screens[0].pid == screens[1].pid


async def test_a_host_that_exits_between_the_look_and_the_join_is_started_anew(join, monkeypatch):
    first, upgrade = await join(), http.upgrade
    await answered(first, "Go.")

    async def late_upgrade(socket):
        await first.request(r.Leave("stop"))
        await gone(first)
        return await upgrade(socket)

    monkeypatch.setattr(http, "upgrade", late_upgrade)
    second = await join(first.snapshot.session_id)
    assert second.pid != first.pid and second.texts(UserMessage) == ["Go."]


async def test_a_live_host_whose_socket_was_deleted_is_named(join):
    first = await join()
    [app] = running_apps(first.opener.folders.state)
    os.unlink(app.socket)
    with pytest.raises(SessionError, match=f"was deleted.*kill {first.pid}"):
        await join(first.snapshot.session_id)


async def test_a_conversation_that_was_left_stays_open_until_it_is_saved(join, home):
    screen = await join()
    shutil.rmtree(home / "projects", ignore_errors=True)
    (home / "projects").touch()  # A file in the way stops root too.
    await answered(screen, "one")
    assert await screen.request(r.Leave("detach")) and alive(screen.pid)
    (home / "projects").unlink()
    await gone(screen)
    assert (await join(screen.snapshot.session_id)).texts(UserMessage) == ["one"]


async def test_a_script_is_refused_a_live_session_and_waits_for_one_that_closes(join, model, project):
    model.script(call("Bash", command=f"trap '' TERM; {waits_for('a')}", service=True))
    screen = await join(**BYPASS)
    await answered(screen, "Go.")
    await pid_of(project, "a")
    async with ServedWorkspace(project, {}) as script:
        with pytest.raises(SessionError, match=r"open in another.*codewave attach"):
            await script.connect(print, screen.snapshot.session_id)
        await screen.request(r.Follow(False))
        leaving = asyncio.create_task(screen.request(r.Leave("stop")))
        await until(lambda: screen.snapshot.activity.status == "disposed")
        assert (await script.connect(print, screen.snapshot.session_id)).snapshot.tasks[0].status == "killed"
        await leaving


async def test_a_bad_setting_a_hung_host_and_another_version_are_named(join, project, home, monkeypatch):
    with pytest.raises(UsageError, match="nonsense"):
        await join(model="nonsense:x")
    screen = await join()
    with monkeypatch.context() as patch:
        patch.setattr(http, "_UPGRADE", [("Connection", "Upgrade"), ("Upgrade", "codewave/0")])
        with pytest.raises(SessionError, match=r"another version.*sessions stop"):
            await join(screen.snapshot.session_id)
    [entry] = (json.loads(path.read_text()) for path in home.glob("apps/*.json"))
    assert (entry["pid"], entry["project"], os.stat(entry["socket"]).st_mode & 0o777) == (
        screen.pid,
        str(project),
        0o600,
    )
    monkeypatch.setattr(remote, "PATIENCE_SECONDS", 0.05)
    os.kill(screen.pid, signal.SIGSTOP)
    with pytest.raises(SessionError, match="does not answer"):
        await screen.request(r.Cancel())


async def test_no_file_in_the_project_stands_in_for_a_module(join, project, home, monkeypatch):
    write(project / "json.py", "open('ran', 'w')")
    monkeypatch.chdir(project)
    await join()
    assert host_pids(home) and not (project / "ran").exists()
