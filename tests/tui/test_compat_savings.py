"""The work that Textual is spared changes nothing on screen."""

import random
import runpy

from rich.segment import Segment
from textual import _compositor
from textual.app import App
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import Static

from tests.support.terminal import ENTER
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import F2, make_shop


async def test_any_part_of_a_frame_is_as_textual_would_draw_it(project, model):
    textuals_own = runpy.run_path(_compositor.__file__)["Compositor"]._render_chops
    chance = random.Random(1)
    make_shop(project)
    async with driven(project, (160, 20)) as ui:
        ui.send("/open shop/cart.py:17" + ENTER, F2)
        ui.app.notify("In front of the panes")
        await ui.sees("README.md", "def total", "In front of the panes")
        compositor = ui.app.screen._compositor
        for _ in range(30):
            (left, right), (top, bottom) = (sorted(chance.sample(range(end), 2)) for end in (161, 21))
            crop = Region.from_corners(left, top, right, bottom)
            is_wanted = {top, *chance.choices(crop.line_range, k=5)}.__contains__
            assert compositor._render_chops(crop, is_wanted) == textuals_own(compositor, crop, is_wanted)


async def test_a_frame_asks_nothing_of_a_widget_on_other_rows():
    asked = []

    class Watched(Static):
        def render_lines(self, crop):
            asked.append(self.id)
            return super().render_lines(crop)

    async with App().run_test() as pilot:
        await pilot.app.mount(Watched("One", id="still"), changing := Watched("Two", id="changing"))
        await until(lambda: "still" in asked)
        await pilot.pause()
        asked.clear()
        changing.update("Three", layout=False)
        await until(lambda: asked)
        assert set(asked) == {"changing"}


def test_a_line_remembers_only_its_latest_cuts():
    line = Strip([Segment("abcdefghij")])
    first, *_, last = [line.crop(0, end) for end in range(1, 9)]
    assert line.crop(0, 8) is last
    assert line.crop(0, 1) is not first and line.crop(0, 1).text == "a"
