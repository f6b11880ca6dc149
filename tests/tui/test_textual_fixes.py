import weakref

from textual._styles_cache import StylesCache
from textual.app import App
from textual.color import Color
from textual.notifications import Notification
from textual.widgets._toast import Toast

import codewave.tui.driver  # noqa: F401 - how both apps get the fixes
from tests.support.waiting import until


async def test_a_toast_that_expires_while_it_is_made_does_not_freeze_the_app():
    async with App().run_test() as pilot:
        await pilot.app.mount(Toast(Notification("late", timeout=-1)))
        await until(lambda: not pilot.app.query(Toast))


def test_the_drawn_lines_of_a_removed_widget_are_freed():
    lines = StylesCache()
    lines.get_inner_outer(Color(0, 0, 0), Color(1, 1, 1))
    reference = weakref.ref(lines)
    del lines
    assert reference() is None
