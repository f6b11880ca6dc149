import asyncio
import itertools

import pytest

from codewave.tui.tasks.app import TasksApp
from codewave.tui.tasks.dialog import AskAbout
from tests.support.waiting import until
from tests.tui.tasks.stage import MemorySource, screen_text, sees, staged, task, type_ahead

DONE = {"status": "completed", "lasted": 1, "exit_code": 0}


async def test_it_opens_on_the_newest_running_task_and_keeps_the_selection(home):
    source = MemorySource(task("old"), task("newer"), task("done", **DONE))
    async with staged(source, home) as (app, press):
        await sees(app, "› newer", "2 running of 3")
        press("down")
        await sees(app, "› old")
        source.put(task("newest"))
        source.remove("done")
        await sees(app, "newest", "› old", "3 running of 3")


async def test_durations_tick_while_a_task_runs_and_the_timer_rests_afterwards(home, clock):
    source = MemorySource(task("t1", ago=20))
    async with staged(source, home) as (app, _):
        await sees(app, "20s")
        clock.now += 45_000
        await sees(app, "1m 05s")
        source.change("t1", status="completed", end_time=clock.now)
        await sees(app, "completed")
        assert not app.dialog._ticker._active.is_set()


async def test_a_key_and_a_button_stop_and_escape_stops_nothing(home):
    source = MemorySource(task("spared"), task("clicked"), task("keyed"))
    async with staged(source, home) as (app, press):
        await sees(app, "› keyed")
        press("s", "down")
        await sees(app, "■ killed", "› clicked", "s Stop")
        await app.pilot.click("#stop")
        await sees(app, "1 running of 3", "stopped by you")
        press("down", "enter")
        await sees(app, "shell spared")
        press("escape")
        await sees(app, "Background tasks", "› spared")
        press("escape")
        await until(lambda: app.results == [None] and source.watchers == 0)
    assert [task.status for task in source.tasks.values()] == ["running", "killed", "killed"]


async def test_a_refusal_shows_as_text_in_the_dialog(home):
    source = MemorySource(task("t1"))
    source.refusal = "The app [/b] does not answer.\x1b[2J"
    async with staged(source, home) as (app, press):
        await sees(app, "› t1")
        press("s")
        await sees(app, "The app [/b] does not answer.␛[2J")


async def test_a_stop_outlasts_the_dialog_and_its_failure_is_still_told(home):
    source, answered = MemorySource(task("t1")), asyncio.Event()
    source.refusal, stop = "The keeper is gone.", source.stop

    async def slow_stop(task_id):
        await answered.wait()
        await stop(task_id)

    source.stop = slow_stop
    async with staged(source, home) as (app, press):
        await sees(app, "› t1")
        press("s", "escape")
        await until(lambda: app.results and not app.dialog.is_attached)
        answered.set()
        await sees(app, "The keeper is gone.")


async def test_keep_copy_run_again_and_ask(home):
    source = MemorySource(task("ended", command="make", **DONE), task("live"))
    async with staged(source, home) as (app, press):
        await sees(app, "› live", without="Run again")
        press("k")
        await sees(app, "kept", "Unkeep")
        press("k")
        await sees(app, "k Keep", without="kept")
        press("down", "c", "s", "r")
        await sees(app, "› ended-again")
        assert app.clipboard == source.tasks["ended"].output_path
        assert source.tasks["ended"].status == "completed"
        press("a")
        await until(lambda: app.results)
        assert app.results == [AskAbout(source.tasks["ended-again"])]


async def test_the_filter_takes_letters_that_are_otherwise_keys_even_when_typed_ahead(home):
    source = MemorySource(task("t1", command="make docs"), task("t2", command="Rake", **DONE), task("t3"))
    async with staged(source, home) as (app, press):
        await sees(app, "› t3")
        press(*"/rak", "enter", "enter")
        await sees(app, "shell t2")
        press("escape", *"/sk")
        await sees(app, "No task matches the filter")
        press(*"sss", "escape")
        await sees(app, "t1", "t2", "t3", "Esc Close")
        assert [(task.running, task.keep) for task in source.tasks.values()] == [
            (True, False),
            (False, False),
            (True, False),
        ]


async def test_thousands_of_rows_scroll_under_a_fixed_heading(home):
    tasks = [task(f"t{number}", **DONE) for number in range(5000)]
    tasks[2000] = task("t2000")
    async with staged(MemorySource(*tasks), home) as (app, press):
        await sees(app, "› t2000", "Esc Close")
        press("end")
        await sees(app, "› t0 ", "Status")
        press("home", "pagedown", "up")
        await sees(app, "› t4987")
        await app.pilot.double_click("TaskList Table", offset=(5, 1))
        await sees(app, "shell t49")


async def test_a_task_that_is_unknown_or_vanishes_leads_to_the_list(home):
    source = MemorySource(task("t1"))
    async with staged(source, home, open_id="t9") as (app, press):
        await sees(app, "Task t9 was not found.", "› t1")
        press("enter")
        await sees(app, "shell t1")
        source.remove("t1")
        await sees(app, "Task t1 was not found.", "No background tasks")


@pytest.mark.parametrize("open_id", [None, "t1"])
async def test_it_can_be_closed_in_the_middle_of_updates(home, open_id):
    source = MemorySource(task("t1"), t1="at a.py:3\n")
    async with staged(source, home, open_id=open_id) as (app, _):
        await sees(app, "t1")
        app.dialog.dismiss()
        for number in itertools.takewhile(lambda _: source.watchers, itertools.count()):
            source.change("t1", description=str(number))
            await asyncio.sleep(0)
        await until(lambda: app.results == [None])


async def test_the_app_of_its_own_offers_no_agent_and_exits_with_the_dialog(home):
    app = TasksApp(MemorySource(task("t1"), t1="at a.py:3\n"), "solar", home)
    async with app.run_test(size=(80, 40), notifications=True):
        await sees(app, "There is no theme solar", "› t1")
        type_ahead(app, "a", "enter")
        await sees(app, "at a.py:3", "Copy log path")
        assert "Ask" not in screen_text(app)
        assert "Pick" not in screen_text(app)
        type_ahead(app, "escape", "escape")
        await until(lambda: app.return_code == 0)
