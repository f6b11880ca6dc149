"""Sending, queueing, steering and stopping from the app."""

import threading

from tests.support.model_server import call, fail, say
from tests.support.terminal import ENTER, ESC, UP, ctrl
from tests.support.waiting import alive, number_in, until
from tests.tui.driven import driven, gated

HINT = "[Ctrl-B] Background"


async def test_queued_messages_show_can_be_taken_back_and_are_served_in_order(project, model):
    gate = threading.Event()
    model.script(say(["Thinking ", "done."]).held(gate, after=1), say("Second answer."), say("Third answer."))
    async with driven(project) as ui:
        ui.submit("first")
        await ui.sees("Thinking", "Ctrl-S steer")
        for text in ("second", "third", "[b]wrong", "worse"):
            ui.submit(text)
        await ui.sees("queued: second", "queued: third", "queued: [b]wrong", "queued: worse")
        ui.send(UP + UP)
        await ui.holds("[b]wrong\nworse")
        await ui.sees("queued: third", without="queued: [b]wrong")
        gate.set()
        await ui.sees("Third answer.", without="queued:")
        await ui.agent.when_idle()
    assert [request.fresh for request in model.requests] == ["first", "second", "third"]
    assert model.most_at_once == 1


async def test_the_steer_key_joins_the_running_turn(project, model):
    model.script(call("Bash", command=gated("go")))
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("build")
        await ui.sees(HINT)
        ui.send("use clang" + ctrl("s"))
        await ui.sees("steering: use clang")
        (project / "go").touch()
        await ui.sees("Noted.", without="steering:")
    assert len(model.requests) == 2 and "use clang" in model.requests[1].fresh


async def test_escape_closes_what_is_open_and_only_then_cancels(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        ui.submit("first")
        await ui.sees("Partial")
        ui.send("second" + ENTER, "third" + ENTER, ctrl("t"))
        await ui.sees("No background tasks")
        ui.send(ESC, "/ta", ESC)
        await ui.sees("› /ta", without="No background tasks")
        assert ui.agent.status == "running"
        ui.send(ESC)
        await ui.sees("Cancelled", "Partial", without="queued:")
        await ui.holds("second\nthird\n/ta")
        assert ui.box.cursor_location == (1, len("third"))
        await until(model.requests[0].hung_up.is_set)
        await ui.agent.when_idle()
    assert len(model.requests) == 1


async def test_a_cancel_from_outside_returns_the_queue_too(project, model):
    model.script(say("never").held(threading.Event()))
    async with driven(project) as ui:
        ui.send("first" + ENTER, "second" + ENTER)
        await until(lambda: model.requests)
        await ui.sees("queued: second")
        await ui.host.cancel_all()
        await ui.holds("second")


async def test_what_is_submitted_while_terminating_is_sent_when_idle(project, model):
    model.script(call("Bash", command="trap '' TERM; echo $$ > pid; sleep 300"))
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("run")
        pid = await until(lambda: number_in(project / "pid"))
        ui.send(ESC, "instead" + ENTER)
        await ui.sees("Noted.", "Cancelled")
        assert not alive(pid)
        assert model.requests[1].fresh.endswith("instead")


async def test_ctrl_c_clears_then_cancels_and_twice_in_a_row_quits(project, model):
    model.script(say("never").held(threading.Event()))
    async with driven(project) as ui:
        ui.submit("first")
        await until(lambda: model.requests)
        ui.send("draft" + ctrl("c"))
        await ui.sees("Press Ctrl-C again to quit", without="draft")
        assert ui.agent.status == "running"
        ui.send(ctrl("e"), ctrl("c"))
        await ui.sees("Cancelled")
        assert not ui.app.lifetime.ending
        ui.send("\x1b[57442;5u", "\x1b[99;5u")  # Ctrl, then Ctrl-C, in the kitty key protocol.
        await until(lambda: ui.app.return_code == 0)


async def test_a_retry_counts_down_and_escape_ends_it(project, model):
    model.script(fail(429, "Slow [b]down", {"retry-after": 30}))
    async with driven(project) as ui:
        ui.submit("hello")
        await ui.sees("Retrying in", "Slow [b]down")
        await until(lambda: "Retrying in 2" in ui.text)
        ui.send(ESC)
        await ui.sees("Cancelled", without="Retrying")
    assert len(model.requests) == 1


async def test_without_a_model_the_text_stays_and_own_commands_work(project):
    async with driven(project) as ui:
        await ui.sees("Set up a model")
        ui.send(ESC)
        await ui.sees("No model is set", "/setup", "CODEWAVE_MODEL")
        ui.submit("!echo $((6 * 7))th")
        await ui.sees("42th")
        ui.submit("/bashes")
        await ui.sees("No background tasks", "deprecated")
        ui.send(ESC, "fix it" + ENTER + "!")
        await ui.holds("fix it!")


async def test_an_own_command_stops_on_escape_and_goes_with_the_next_turn(project, model):
    async with driven(project) as ui:
        ui.submit("!echo $$ > pid; echo $((6 * 7))th; sleep 300")
        await ui.sees("42th")
        ui.send("next")
        await ui.holds("next")
        pid = number_in(project / "pid")
        assert alive(pid) and not ui.host.background_tasks()
        ui.send(ESC)
        await until(lambda: any(record.kind == "command" for record in ui.agent.session.records))
        assert not alive(pid) and not model.requests
        ui.send(ENTER)
        await ui.sees("Noted.")
    assert "42th" in model.requests[0].fresh


async def test_ctrl_b_sends_an_own_command_to_the_background(project, model):
    async with driven(project) as ui:
        ui.submit(f"!echo $((6 * 7))th; {gated('go', 'echo done')}")
        await ui.sees("42th", HINT)
        ui.send(ctrl("b"))
        await ui.sees("in the background", without=HINT)
        (project / "go").touch()
        await ui.sees("Noted.")
    assert "goes on as task" in model.requests[0].fresh and "<status>completed" in model.requests[0].fresh


async def test_the_hint_follows_the_key_and_warns_under_tmux(project, model, monkeypatch):
    monkeypatch.setenv("TMUX", "set")
    for keys, hint, key in [
        ({}, f"{HINT} (press it twice", ctrl("b")),
        ({"background": "ctrl+x"}, "[Ctrl-X] B", ctrl("x")),
    ]:
        model.script(call("Bash", command=gated("never")))
        async with driven(project, permission_mode="bypass", keys=keys) as ui:
            ui.submit("run")
            await ui.sees(hint)
            assert ("twice" in ui.text) == (not keys)
            ui.send(key)
            await ui.sees("1 task running", without=hint)


async def test_during_a_reply_the_toast_shows_at_once_and_the_delivery_waits(project, model):
    gate = threading.Event()
    command = gated("go", "echo boom$((1 + 1)) >&2; exit 3")
    model.script(
        call("Bash", command=command, description="[/x] [b", run_in_background=True),
        say(["Still ", "talking."]).held(gate, after=1),
    )
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("run")
        await ui.sees("Still", "1 task running")
        (project / "go").touch()
        await ui.sees("✗ Failed: [/x] [b", "boom2", without="1 task running")
        assert ui.app.screen.query("Toast.-error")
        assert len(model.requests) == 2 and "Failed" not in ui.app.chat.to_markdown()
        gate.set()
        await ui.sees("Noted.")
        assert "Failed" in ui.app.chat.to_markdown()
