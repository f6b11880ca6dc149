import asyncio

from tests.support.waiting import until
from tests.tui.driven import driven


async def test_drawing_goes_on_by_itself_and_what_was_put_off_runs_once(project, model):
    async with driven(project) as ui:
        ran = []
        ui.app.right_of_way.give(then=lambda: ran.append("first"))
        ui.app.right_of_way.give(then=lambda: ran.append("second"))
        assert ran == [] and ui.app._batch_count == 1
        await until(lambda: ran)
        ui.app.right_of_way.take_back()
        assert ran == ["first", "second"] and ui.app._batch_count == 0


async def test_holds_that_follow_each_other_leave_room_for_a_frame(project, model, monkeypatch):
    monkeypatch.setattr("codewave.tui.right_of_way.GAP_SECONDS", 3600)
    monkeypatch.setattr("codewave.tui.right_of_way.HOLD_SECONDS", 3600)
    async with driven(project) as ui:
        taken_back = asyncio.Event()
        ui.app.right_of_way.give(then=taken_back.set)
        ui.send("x")
        await until(taken_back.is_set, "a key to end the hold")
        ui.app.right_of_way.give()
        assert ui.app._batch_count == 0


async def test_a_layout_during_a_hold_is_drawn_once_it_ends(project, model, monkeypatch):
    monkeypatch.setattr("codewave.tui.right_of_way.HOLD_SECONDS", 3600)
    async with driven(project) as ui:
        await ui.settled()
        frames = []
        monkeypatch.setattr(ui.app, "_display", lambda _screen, frame: frames.append(frame))
        ui.app.right_of_way.give()
        await ui.resize(70, 20)
        await until(lambda: ui.app.screen.size.width == 70)
        assert frames == []
        ui.app.right_of_way.take_back()
        await until(lambda: any(frames))
