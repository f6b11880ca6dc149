import pytest
from textual import events

from codewave.protocol.tasks import TaskOutput
from codewave.records import WorkflowStep
from codewave.tui.tasks import output
from codewave.tui.tasks.detail import FactLines
from codewave.tui.tasks.dialog import OpenLocation
from tests.support.waiting import until
from tests.tui.tasks.stage import MemorySource, screen_text, sees, staged, task


def numbered(count):
    return "".join(f"line {number}.\n" for number in range(1, count + 1))


class Writer:
    """A running task, with a real log."""

    def __init__(self, folder):
        self.log = folder / "output.log"
        self.log.touch()
        self.source = MemorySource(task("t1", output_path=str(self.log)))

    def write(self, text):
        self.source.outputs["t1"] = TaskOutput(text)
        self.log.write_text(text)


@pytest.fixture
def writer(project):
    return Writer(project)


def follows(app):
    return any(worker.group == "follow" and not worker.is_finished for worker in app.workers)


async def test_file_events_alone_keep_the_tail_fresh_and_watching_ends_with_the_task(
    home, writer, monkeypatch
):
    monkeypatch.setattr(output, "SLOW_SECONDS", 3600)
    async with staged(writer.source, home, open_id="t1") as (app, _):
        await sees(app, "No output yet", "following")
        for word in ("first", "second"):
            writer.write(word)
            await sees(app, word)
        assert follows(app)
        writer.source.outputs["t1"] = TaskOutput("last words", stderr="a complaint")
        writer.source.change("t1", status="failed", exit_code=3)
        await sees(app, "last words", "stderr", "a complaint", "exit code 3", without="following")
        await until(lambda: not follows(app))


async def test_the_slow_timer_serves_when_the_log_is_missing(home, monkeypatch):
    monkeypatch.setattr(output, "SLOW_SECONDS", 0.05)
    source = MemorySource(task("t1"), t1="held in memory")
    async with staged(source, home, open_id="t1") as (app, press):
        await until(lambda: source.reads > 2)
        source.outputs["t1"] = TaskOutput("and more")
        await sees(app, "and more")
        press(*"/MORE", "enter")
        await sees(app, "1 matching line in the last output; the log cannot be read")
        press("escape", "escape")
        await until(lambda: not follows(app))


async def test_scrolling_up_pauses_until_the_person_returns(home, writer):
    writer.write(numbered(100))
    async with staged(writer.source, home, open_id="t1") as (app, press):
        await sees(app, "line 100.")
        for total, key in ((200, "f"), (300, "end"), (400, "down")):
            press("up")
            await sees(app, "paused", "f Follow", without=f"line {total - 100}.")
            writer.write(numbered(total))
            reads = writer.source.reads
            await until(lambda reads=reads: writer.source.reads > reads)
            await app.pilot.pause()
            assert f"line {total - 101}." in screen_text(app)
            press(key)
            await sees(app, f"line {total}.", "following")


async def test_each_task_shows_its_own_output_through_resizes(home):
    source = MemorySource(task("t1"), task("t2"), t1=numbered(50) + "word " * 40 + "END", t2="other")
    async with staged(source, home, open_id="t2") as (app, press):
        await sees(app, "other")
        press("escape", "down", "enter")
        await sees(app, "END", without="other")
        for size in ((250, 70), (40, 20)):
            await app.pilot.resize_terminal(*size)
            await sees(app, "END", "following")


async def test_foreign_text_stays_text(home):
    nasty = "[/x] [b \x1b]0;title\x07"
    source = MemorySource(
        task("t1", description=nasty, command=nasty, reason=nasty),
        t1="10%\r100% [red]done\x1b[2J\x1b]0;title\x07 漢字\n",
    )
    async with staged(source, home, open_id="t1") as (app, _):
        await sees(app, "100% [red]done 漢字", without="10%")
        assert screen_text(app).count("[/x] [b ␛]0;title␇") == 3
        assert "\x1b" not in screen_text(app)


async def test_a_long_command_and_much_stderr_leave_room_for_the_log(home):
    output = TaskOutput("its output", stderr="noise\n" * 200)
    source = MemorySource(task("t1", command=numbered(40), description="script"), t1=output)
    async with staged(source, home, open_id="t1") as (app, press):
        await sees(app, "line 1.", "its output", "noise", "output.log", "Esc Back", without="line 40.")
        press("shift+tab")
        await until(lambda: isinstance(app.focused, FactLines))
        press("end")
        await sees(app, "line 40.")


async def test_search_reaches_beyond_the_tail(home, writer):
    writer.write("the [needle] is early\n" + numbered(30_000))
    async with staged(writer.source, home, open_id="t1") as (app, press):
        await sees(app, "line 30000.")
        press(*"/NEEDLE", "enter")
        await sees(app, "1 matching line in the whole log", "1  the [needle] is early", "3  line 2.")
        press(*"/hay", "enter")
        await sees(app, "Nothing matches “hay”")
        press("escape")
        await sees(app, "line 30000.", "following")


TRACE = 'File "/srv/my app/a.py", line 7\n' + numbered(60) + "src/b.ts:12:5 at http://example.com:8080/\n"


@pytest.mark.parametrize(
    ("keys", "location"),
    [("o", OpenLocation("src/b.ts", 12)), ("oo", OpenLocation("/srv/my app/a.py", 7))],
)
async def test_keys_pick_a_location_and_open_it(home, keys, location):
    async with staged(MemorySource(task("t1"), t1=TRACE), home, open_id="t1") as (app, press):
        await sees(app, "Pick a path:line")
        press("enter", *keys)
        await sees(app, location.path, "Enter Open file")
        press("enter")
        assert await until(lambda: app.results) == [location]


async def test_a_click_opens_a_location(home):
    async with staged(MemorySource(task("t1"), t1="a.py:3 failed"), home, open_id="t1") as (app, _):
        await sees(app, "a.py:3")
        await app.pilot.click("#tail", offset=(2, 1))
        assert await until(lambda: app.results) == [OpenLocation("a.py", 3)]


async def test_the_log_can_be_selected_with_the_mouse(home):
    async with staged(MemorySource(task("t1"), t1="one two\nthree"), home, open_id="t1") as (app, _):
        await sees(app, "three")
        await app.pilot.mouse_down("#tail", offset=(4, 1))
        await app.pilot.hover("#tail", offset=(20, 2))
        assert app.screen.get_selected_text() == "two\nthree"


async def test_typing_reaches_the_task_in_order_and_never_falls_through_to_the_dialog(home):
    source = MemorySource(task("t1", interactive=True, command="python"))
    async with staged(source, home) as (app, press):
        await sees(app, "i Type")
        press("i", *"ask é", "backspace", "tab", "up", "enter", "ctrl+c", "ctrl+d", "ctrl+q")
        app.post_message(events.Paste("one\r\ntwo"))
        await until(lambda: source.typed.endswith("two"))
        assert source.typed == "ask é\x7f\t\x1b[A\r\x03\x04\x11one\rtwo"
        source.change("t1", status="completed")
        await sees(app, "The task has ended")
        press(*"ra", "escape")
        await sees(app, "r Run again", without="The task has ended")
        assert (list(source.tasks), app.results) == (["t1"], [])
        assert source.typed.endswith("two")


async def test_a_step_opens_its_own_log_and_follows_it_from_its_start(home, project):
    log = project / "test.log"
    steps = (
        WorkflowStep(id="build", status="completed", run="make", output_path=str(project / "gone.log")),
        WorkflowStep(id="test", run="make test", needs=("build",)),
    )
    source = MemorySource(task("w1", type="workflow", steps=steps))
    async with staged(source, home, open_id="w1") as (app, press):
        await sees(app, "› build")
        press("enter")
        await sees(app, "step build", "Cannot read this step's log: No such file")
        press("escape", "down", "enter")
        await sees(app, "step test", "pending", "No output")
        log.write_text("collecting\n")
        started = steps[1].model_copy(update={"status": "running", "output_path": str(log)})
        source.change("w1", steps=(steps[0], started))
        await sees(app, "collecting")
        log.write_text("collecting\n3 passed\n")
        await sees(app, "3 passed")
        press("c", "escape")
        await sees(app, "› test")
        assert app.clipboard == str(log)


async def test_output_that_came_before_the_layout_shows_without_word_of_that_layout(home):
    source = MemorySource(task("t1", type="subagent"), t1="its first step")
    async with staged(source, home) as (app, press):
        await sees(app, "t1")
        # Textual sends neither if a look at any widget's region has already arranged the screen.
        app.dialog.query_one("#tail").disable_messages(events.Show, events.Resize)
        press("enter")
        await sees(app, "its first step")


async def test_the_scrollbar_is_at_the_end_with_the_log(home):
    async with staged(MemorySource(task("t1"), t1=numbered(300)), home, open_id="t1") as (app, _):
        await sees(app, "line 300.")
        log = app.screen.query_one("#tail")
        await until(lambda: log.vertical_scrollbar.position == log.max_scroll_y > 250)
