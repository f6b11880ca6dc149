"""A key that comes before a pane's first frame does what it would do afterwards."""

import pytest

from codewave.tui.files.diff_view import DiffChooser
from tests.support.terminal import DOWN, ENTER
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import F4, FIXED, PAGE_DOWN, make_shop, write


@pytest.fixture
async def ui(project, model):
    make_shop(project, {"long.txt": "line\n" * 200})
    write(project, {"shop/cart.py": FIXED})
    async with driven(project, (200, 50)) as ui:
        yield ui


async def test_a_comment_goes_on_both_sides_of_a_row(ui):
    with ui.app.batch_update():  # holds frames back
        ui.send(F4 + "nc")
        await until(lambda: len(ui.app.screen_stack) > 1)
    await ui.sees("Comment on shop/cart.py:17")
    assert "(removed)" not in ui.text


async def test_page_down_goes_a_whole_page(ui):
    with ui.app.batch_update():
        ui.send("/open long.txt" + ENTER, PAGE_DOWN + "!")
        buffer = await until(lambda: ui.app.panes.editor and ui.app.panes.editor.current)
        await until(lambda: "!" in buffer.area.text)
    await ui.sees("!line")
    assert 40 <= buffer.area.cursor_location[0] < 50  # what the prompt and the bars leave of 50 rows


async def test_page_down_scrolls_a_diff_that_was_only_just_chosen(ui, project):
    write(project, {"shop/stock.py": "".join(f"item_{number} = 0\n" for number in range(200))})
    ui.send(F4)
    await ui.sees("stock.py", "item.count")
    with ui.app.batch_update():
        ui.send(DOWN + PAGE_DOWN)
        await until(lambda: ui.app.query_one(DiffChooser).cursor > 20)
    await ui.sees("item_60 ", without="item_0 ")
