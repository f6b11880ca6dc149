"""Several conversations behind one screen."""

import threading

from codewave.events import ApprovalRequest, TextDelta
from codewave.host.registry import live_conversations
from codewave.protocol.requests import Leave, Submit, WhenFinished
from tests.support.model_server import call, say
from tests.support.terminal import ENTER, ESC, SHIFT_TAB, UP, ctrl
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven, gated
from tests.tui.files.project import F2, git, write
from tests.tui.nearby import NearbyOpener


def shown_id(ui):
    return ui.app.conversations.snapshot.session_id


async def test_one_that_is_left_works_on_unheard_and_is_whole_on_return(project, model):
    first_gate, second_gate = threading.Event(), threading.Event()
    model.script(say(["One ", "two ", "three."]).held(first_gate, after=1), say("never").held(second_gate))
    async with driven(project) as ui:
        ui.submit("count")
        await ui.sees("One")
        first, left, client = shown_id(ui), ui.conversation, ui.app.conversations.shown
        ui.send("/new" + ENTER + "other" + ENTER)
        await ui.sees('"count" goes on', "other", "Working", without="One")
        await until(lambda: len(model.requests) == 2)
        ui.send(ESC)
        await ui.sees("Cancelled")
        left.audience.emit(TextDelta("unheard "))
        await client.request(Submit("/cost"))
        assert left.agent.status == "running" and client.snapshot.activity.reply == ["One "]
        ui.submit(f"/resume {first}")
        await ui.sees("One unheard", "Working", without="other")
        await until(lambda: ui.app.opener.conversations == [left])
        first_gate.set()
        await ui.sees("One two three.", without="Working")
        assert ui.text.count("One") == 1 and len(ui.app.opener.hosts) == 2


async def test_one_that_was_left_answers_its_notice_and_then_exits(project, model):
    model.script(
        call("Bash", command=gated("go"), run_in_background=True), say("Begun."), say("It is built.")
    )
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("build")
        await ui.sees("Begun.")
        first = shown_id(ui)
        ui.submit("/new")
        await ui.sees("1 task runs on")
        (project / "go").touch()
        await until(lambda: len(ui.app.opener.conversations) == 1)
        ui.submit(f"/resume {first}")
        await ui.sees("It is built.", "Resumed.")


async def test_anothers_question_opens_only_when_asked_for_and_says_whose_it_is(project, model):
    model.script(say("never").held(threading.Event()))
    async with driven(project) as ui:
        ui.send("/rename the tests" + ENTER + "go" + ENTER)
        await ui.sees("default · the tests", "Working")
        left = ui.conversation
        ui.submit("/new")
        await ui.sees("new conversation", without="· the tests")
        theirs = ui.app.run_worker(left.audience.ask(ApprovalRequest("Bash", "theirs")))
        await ui.sees('Review · "the tests": Bash theirs')
        ui.ask(ApprovalRequest("Bash", "mine"))
        await ui.sees("Allow Bash?", "mine", ANSWERABLE)
        ui.send(ENTER)
        await ui.sees(without="mine")
        assert not ui.app.approvals.question
        ui.send(ctrl("o"))
        await ui.sees('"the tests" asks')
        ui.send(ENTER)
        assert (await until(lambda: theirs.result)).choice == "once"


async def test_a_fork_has_the_history_and_options_and_a_resumed_one_keeps_its_own(project, model):
    async with driven(project) as ui:
        ui.send("/model openai:other" + ENTER + "/effort low" + ENTER + "root" + ENTER)
        await ui.sees("Noted.")
        first = shown_id(ui)
        ui.send("/fork" + ENTER + "branch" + ENTER + SHIFT_TAB + "/model openai:third" + ENTER)
        await ui.sees("This is a fork", "root", "accept-edits · openai:third")
        asked = (await until(lambda: model.requests[1:]))[0]
        assert "root" in asked.said("user") and asked.body["reasoning_effort"] == "low"
        ui.submit(f"/resume {first}")
        await ui.sees("Resumed.", "default · openai:other", without="branch")
        ui.submit("/new --tree")
        await ui.sees("/new does not know --tree")


async def test_clear_asks_before_it_cancels_and_returns_the_queue(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        ui.send("first" + ENTER + "second" + ENTER)
        await ui.sees("Partial", "queued: second")
        ui.submit("/clear")
        await ui.sees("Cancel the turn?")
        ui.submit("third")
        await ui.sees("queued: third", without="Cancel the turn?")
        ui.send("/clear" + ENTER, ENTER)
        await ui.sees("new conversation", without="Partial")
        await ui.holds("second\nthird")
        await until(lambda: len(ui.app.opener.conversations) == 1)
    assert len(model.requests) == 1


async def test_one_that_was_closed_elsewhere_says_so_and_goes_on_with_the_next_prompt(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        ui.submit("first")
        await ui.sees("Partial")
        other = await ui.app.opener.connect(lambda event: None, shown_id(ui))
        await other.request(Leave("stop"))
        await ui.sees("closed from elsewhere", without="Working")
        ui.submit("on")
        await ui.sees("first", "Resumed.", "Noted.")


async def test_a_screen_that_fell_behind_draws_the_fresh_snapshot(project, model):
    async with driven(project) as ui:
        (connection,) = ui.host._attached
        connection._needs_snapshot = True
        ui.submit("missed")
        await ui.sees("missed", "Noted.")
        assert ui.text.count("missed") == 1


async def test_a_conversation_in_another_folder_has_that_folders_files_and_history(project, model, tmp_path):
    write(project, {"here.txt": "old\n"})
    write(elsewhere := tmp_path.resolve() / "elsewhere", {"there.txt": "far\n"})
    git(elsewhere, "init", "--initial-branch=far-branch")
    async with NearbyOpener(elsewhere, {}) as opener, driven(project, size=(170, 30)) as ui:
        other = await opener.connect(lambda event: None)
        ui.send("at home" + ENTER + "/open here.txt" + ENTER)
        await ui.sees("here.txt:1:1", "Noted.")
        home_id = shown_id(ui)
        ui.send("edited ", F2)
        await ui.sees("edited old")
        ui.send(ESC, f"/resume {other.snapshot.session_id}" + ENTER)
        await ui.sees("there.txt", "far-branch", without="here.txt ●")
        ui.send(UP, "@the")
        await ui.holds("@the")
        await until(lambda: ui.text.count("there.txt") == 2)
        ui.send(ctrl("u"), "/open there.txt" + ENTER)
        await ui.sees("1  far")
        ui.send(ESC, f"/resume {home_id}" + ENTER)
        await ui.sees("edited old", without="there.txt")
        ui.send(f"/resume {other.snapshot.session_id}" + ENTER, ctrl("q"))
        await ui.sees("Quit with 1 unsaved file?", "here.txt")
        ui.send(ENTER)
        await until(lambda: ui.app.lifetime.ending)
    assert (project / "here.txt").read_text() == "edited old\n"


async def test_one_that_asks_elsewhere_is_announced_counted_and_reached_by_the_overview(project, model):
    model.script(call("Write", file_path="made", content="x"))
    async with NearbyOpener(project, {}) as opener, driven(project) as ui:
        other = await opener.connect(lambda event: None)
        await other.request(Submit("write it"))
        await ui.sees("Needs you: write it", "1 waiting")
        ui.submit("/sessions")
        await ui.sees("Asks: Write made")
        assert not ui.app._notifications
        ui.send(ENTER)
        await ui.sees(ANSWERABLE, without="1 waiting")


async def test_a_launch_names_live_conversations_but_not_blank_ones(project, model):
    async with NearbyOpener(project, {}) as opener:
        await opener.connect(lambda event: None)
        other = await opener.connect(lambda event: None)
        await other.request(Submit("the job"))
        await other.request(WhenFinished())
        await until(lambda: [each for each in live_conversations(opener.folders.state) if each.title])
        async with driven(project) as ui:
            await ui.sees(f"/resume {other.snapshot.session_id} joins it")
            assert ui.text.count("joins it") == 1
