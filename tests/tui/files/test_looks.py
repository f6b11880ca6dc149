"""How the panes look. The records are written by hand, so that no duration differs between runs."""

import difflib

import pytest

from codewave.records import BackgroundTask, Reply, ToolCall, ToolResult, UserMessage
from tests.support.languages import named
from tests.support.terminal import DOWN, ENTER, ESC, TAB, ctrl
from tests.support.waiting import until
from tests.tui.driven import Driven, make_app
from tests.tui.files.project import CART, END, F2, F3, F4, FIX, FIXED, RIGHT, make_shop

SMALL, MIDDLE, WIDE, HUGE = (80, 24), (160, 40), (200, 50), (250, 70)
OPEN_CART = "/open shop/cart.py:17" + ENTER
FIX_DIFF = "".join(difflib.unified_diff(CART.splitlines(True), FIXED.splitlines(True)))


async def play_two_turns(app, project):
    conversation = Driven(app).conversation
    writer = Driven(app).host.writer.observed(conversation.checkpoints.record)
    record = conversation.agent.session.append
    record(UserMessage(text="The total is wrong when I buy two of a thing."))
    record(Reply(calls=(ToolCall(id="1", name="Edit", arguments=FIX),)))
    await writer.change(project / "shop/cart.py", lambda _: FIXED.encode())
    record(ToolResult(call_id="1", text="Edited.", seconds=0.1, diff=FIX_DIFF))
    record(Reply(text="`total` ignored the **count**. It is fixed at shop/cart.py:17."))
    record(UserMessage(text="Add it to the news."))
    await writer.change(project / "NEWS.md", lambda _: b"# News\n\n- Totals count each item.\n")
    record(Reply(text="Done."))


@pytest.fixture
def shows(snap_compare, project, model):
    """Each step is keys, or a function of the app, and then a text to wait for."""
    make_shop(project)

    def compare(*steps, size=SMALL, **flags):
        app = make_app(project, **flags)

        async def prepare(pilot):
            ui = Driven(app)
            await play_two_turns(app, project)
            await ui.sees("main")
            for act, text in zip(steps[::2], steps[1::2], strict=True):
                act(app) if callable(act) else ui.send(act)
                await ui.sees(text)
                await ui.settled()  # A screen that the next step covers is laid out no more.
            if editor := app.panes.editor:
                await until(lambda: not (editor._marking._timer or editor._marking._tasks))
                await until(lambda: not (editor.current.area._parsing or editor._is_description_due))

        return snap_compare(app, terminal_size=size, run_before=prepare)

    return compare


def test_ide_tree(shows):
    assert shows(F2 + RIGHT + DOWN * 2, "?")


def test_ide_editor(shows):
    assert shows("/open README.md" + ENTER + "## " + ESC, "Ask", OPEN_CART, "cart.py:17:5")


def test_ide_find(shows):
    assert shows(OPEN_CART + ctrl("f") + "shipping", "cart.py:20:13")


def test_ide_go_to_line(shows):
    assert shows(OPEN_CART + ctrl("g"), "1 to 22")


def test_ide_finder(shows):
    assert shows(ctrl("n"), "README.md", "cart" + DOWN, "cart ")


def test_ide_changes(shows):
    assert shows(F4 + DOWN, "item.count")


def test_ide_revert(shows):
    assert shows(F4 + DOWN + "r", "Revert it")


def test_ide_rewind_prompts(shows):
    assert shows("/rewind" + ENTER, "1 file")


def test_ide_rewind(shows):
    assert shows("/rewind" + ENTER + DOWN + ENTER, "Only the files")


def test_ide_rewind_over_later_changes(shows, project):
    def edit(_):
        (project / "shop/cart.py").write_text("")

    assert shows("/rewind" + ENTER + DOWN + ENTER, "Only the files", edit, "", ENTER, "Discard them")


def test_ide_changed_on_disk(shows, project):
    def edit(_):
        (project / "shop/cart.py").write_text(CART)

    assert shows(OPEN_CART + "# ", "●", edit, "Keep yours", ctrl("s"), "Save mine")


def test_ide_which_encoding(shows, project):
    (project / "old.py").write_bytes("# Привет\nx = 1\n".encode("cp1251"))
    assert shows("/open old.py:2" + ENTER + "мир" + ctrl("s"), "Which encoding")


def test_ide_quit_unsaved(shows):
    assert shows(OPEN_CART + "# " + ctrl("q"), "Save and quit")


def test_ide_strip(shows, tmp_path):
    def start(app):
        (log := tmp_path / "log").write_text("GET / 200\nGET /cart 200 in 12 ms\n")
        tasks = [("Dev server", None), ("Migrate the database", "input")]
        app.composer.strip.show(
            [
                BackgroundTask(
                    id=title, type="shell", start_time=0, output_path=str(log) * (not wait), waiting_for=wait
                )
                for title, wait in tasks
            ]
        )

    assert shows(start, "12 ms")


@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast"])
def test_ide_together(shows, theme):
    keys = OPEN_CART + F4 + DOWN + F2 + RIGHT + F3
    assert shows(keys, "cart.py:17:5", "", "  ?", size=HUGE if theme == "dark" else MIDDLE, theme=theme)


SCREENS = {
    "review": (F4 + DOWN + "nc", "Comment on", "Is a count of 0 possible?" + ENTER, "1 comment"),
    "commit": (F4 + "a", "cart.py  +1 −1  staged", "C", "Commit 2 files", "Count each item", "each item"),
    "search": ("/search total" + ENTER, "5 lines in 3 files", DOWN, "▌15"),
    "replace": ("/search total(" + ENTER, "The price of a cart", TAB * 2 + "sum_of(" + ENTER, "+ def sum_of"),
    "problem": (OPEN_CART + END + " + shipp", "not defined"),
    "completion": (OPEN_CART + END + " + shipp", "not defined", "\0", "╭─"),
}


@pytest.mark.parametrize(
    ("size", "theme"),
    [(SMALL, "dark"), (SMALL, "light"), (WIDE, "dark"), (WIDE, "light")],
    ids=["small-dark", "small-light", "wide-dark", "wide-light"],
)
@pytest.mark.parametrize("screen", SCREENS)
def test_ide_work(shows, screen, size, theme):
    assert shows(*SCREENS[screen], size=size, theme=theme, languages=named("ty"))
