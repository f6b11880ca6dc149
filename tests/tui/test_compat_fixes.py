import weakref

import pyte
from textual._styles_cache import StylesCache
from textual.app import App
from textual.color import Color
from textual.notifications import Notification
from textual.widgets import Static
from textual.widgets._toast import Toast

import codewave.tui.compat.driver  # noqa: F401 - how both apps get the fixes
from tests.support.waiting import until


async def test_a_toast_that_expires_while_it_is_made_does_not_freeze_the_app():
    async with App().run_test() as pilot:
        await pilot.app.mount(Toast(Notification("late", timeout=-1)))
        await until(lambda: not pilot.app.query(Toast))


async def test_a_stale_toast_leaves_no_gap():
    async with App().run_test(notifications=True) as pilot:
        pilot.app.notify("stale", timeout=300)
        await until(lambda: pilot.app.query(Toast))
        pilot.app.clear_notifications()
        await until(lambda: not pilot.app.query("ToastHolder"))


def test_the_drawn_lines_of_a_removed_widget_are_freed():
    lines = StylesCache()
    lines.get_inner_outer(Color(0, 0, 0), Color(1, 1, 1))
    reference = weakref.ref(lines)
    del lines
    assert reference() is None


async def test_a_removed_widget_leaves_the_terminal_also_after_a_hidden_one_has_changed():
    app, terminal = App(), pyte.Screen(80, 24)
    stream = pyte.Stream(terminal)
    app._display = lambda _, update: update and stream.feed(update.render_segments(app.console))
    async with app.run_test(notifications=True) as pilot:
        await app.mount(hidden := Static())
        hidden.display = False
        app.notify("passing news", timeout=300)
        await until(lambda: "passing news" in "".join(terminal.display))
        await pilot.pause()
        app.screen._compositor.update_widgets({hidden})
        app.query_one(Toast)._expire()
        await until(lambda: not app.query(Toast))
        await until(lambda: "passing news" not in "".join(terminal.display))
