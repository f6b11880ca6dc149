import random

from rich.cells import cell_len
from textual.events import MouseScrollUp
from textual.geometry import Region

from codewave.events import Retrying, TextDelta
from codewave.records import Reply, UserMessage
from codewave.tui.chat import layout
from codewave.tui.chat.parts import Prose
from codewave.tui.chat.transcript import Transcript
from tests.tui.chat.host import DIFF, call, exchanges, hosted


async def test_scrolling_up_stays_put_during_a_stream_and_end_returns():
    async with hosted(*exchanges(30)) as app:
        await app.pilot.press("pageup")
        before = app.text()
        app.chat.show(TextDelta("more\n" * 99))
        app.record(Reply(text="more\n" * 99 + "last"))
        assert app.text() == before
        await app.pilot.press("end")
        assert app.lines()[-1] == "last"
        await app.pilot.press("home")
        assert app.lines()[0] == "› question 0."


async def test_the_wheel_and_the_thumb_scroll_and_the_end_is_followed_again():
    async with hosted(*exchanges(100)) as app:
        before = app.lines()
        app.chat.post_message(MouseScrollUp(app.chat, 5, 5, 0, 0, 0, False, False, False))
        await app.pilot.pause()
        assert app.lines()[3:] == before[:-3]
        await app.pilot.click(offset=(59, 0))
        assert app.lines()[0] == "› question 0."
        app.chat.scroll_lines(9999)
        app.record(Reply(text="new"))
        assert app.lines()[-1] == "new"


async def test_keys_move_fold_and_copy():
    records = [
        Reply(reasoning="because"),
        *call("Edit", {"text": "ok", "diff": DIFF}, file_path="src/a.py"),
        Reply(text="**done**"),
    ]
    async with hosted(*records) as app:
        await app.pilot.press("end", "c")
        assert app.clipboard == "**done**"
        await app.pilot.press("up", "up", "enter")
        assert app.lines()[:5] == [
            "▾ Reasoning",
            "  because",
            "",
            "✓ Edit src/a.py  +1 −1",
            "  1   def f():",
        ]
        assert app.colour_of("2 -") == app.theme_variables["error"]
        assert app.colour_of("2 +") == app.theme_variables["success"]
        await app.pilot.click(offset=app.place_of("Reasoning"))
        assert "because" not in app.text()


async def test_a_long_diff_is_folded():
    diff = "@@ -0,0 +1,40 @@\n" + "".join(f"+row {n}.\n" for n in range(40))
    async with hosted(*call("Write", {"text": "ok", "diff": diff}, file_path="a")) as app:
        assert "row 13." in app.text() and "26 more lines" in app.text() and "row 14." not in app.text()
        await app.pilot.press("enter")
        assert "row 14." in app.text()


async def test_unfolding_a_long_output_shows_its_start_and_down_walks_through_it():
    printed = "\n".join(f"row {n}" for n in range(22))
    async with hosted(*exchanges(9), *call("Bash", {"text": printed}, command="seq")) as app:
        await app.pilot.press("enter")
        assert app.lines()[0] == "✓ Bash seq"
        await app.pilot.press("down", "down")
        assert app.lines()[-1] == "  │ row 21"


async def test_links_and_locations_open_by_key_and_by_mouse():
    async with hosted(Reply(text="`a.py:3` [web](https://x.org) [bad](ssh://x) b/c.rs:9")) as app:
        await app.pilot.press("right", "o", "right", "o")
        await app.workers.wait_for_complete()
        await app.pilot.click(offset=app.place_of("bad"))
        await app.pilot.click(offset=app.place_of("c.rs"))
        await app.pilot.pause()
        assert app.opened == [("a.py", 3), "https://x.org", ("b/c.rs", 9)]


async def test_a_selection_copies_without_margins_or_wrapping():
    words = " ".join(f"word{n}" for n in range(12))
    async with hosted(*exchanges(20), UserMessage(text=words), Reply(text="```\n  你好 = 1\n```")) as app:
        plain = app.style_of("word11").bgcolor
        await app.pilot.mouse_down(offset=app.place_of("word0"))
        x, y = app.place_of("你")
        await app.pilot.hover(offset=(x + 5, y))
        await app.pilot.mouse_up(offset=(x + 5, y))
        assert app.screen.get_selected_text() == f"{words}\n\n  你好 ="
        assert app.style_of("word11").bgcolor != plain


async def test_find_goes_round_unfolds_and_highlights():
    records = [
        *call("Bash", {"text": "a Needle here"}, command="ls"),
        *exchanges(30),
        Reply(text="x" * 48 + " **needle** here"),
    ]
    async with hosted(*records) as app:
        assert app.chat.find("needle here")
        assert app.style_of("needle").reverse
        assert app.style_of("here").reverse
        assert app.chat.find("needle here")
        assert "a Needle here" in app.text()
        assert app.chat.find("needle here", backwards=True)
        assert "xxx" in app.text()
        assert not app.chat.find("(absent")
        assert not app.style_of("needle").reverse


async def test_only_what_is_seen_is_drawn_and_the_cache_is_bounded(monkeypatch):
    drawn, draw = [], Prose.draw
    monkeypatch.setattr(Prose, "draw", lambda part, *rest: drawn.append(part.source) or draw(part, *rest))
    monkeypatch.setattr(layout, "CACHED_LINES", 100)
    async with hosted(*exchanges(2500)) as app:
        await app.pilot.resize_terminal(50, 20)
        app.chat.show(TextDelta("".join(f"paragraph {n}\n\n" for n in range(5000)) + "the"))
        await app.sees("4999")
        assert len(drawn) < 40
        drawn.clear()
        for piece in (" ", "e", "n", "d"):
            app.chat.show(TextDelta(piece))
        await app.sees("the end")
        assert drawn == ["the end"]
        app.chat.scroll_lines(-300)
        app.chat.follow()
        app.text()
        assert drawn.count("the end") == 2


async def test_any_mix_of_actions_and_sizes_gives_whole_rows():
    choose = random.Random(1).choice
    records = [
        *exchanges(3),
        Reply(text="> - a|b\n>   -|-\n>   你|a.py:1\n\n```\n好\n```", reasoning="a\nb"),
        *call("Edit", {"text": "", "diff": DIFF}, file_path="你好"),
        *call("Bash", {"text": "a\n" * 70, "status": "error"}),
        Reply(),
    ]
    async with hosted() as app:
        chat = app.chat
        actions = [
            lambda: app.record(choose(records)),
            lambda: chat.show(choose([TextDelta("a\n\n"), Retrying("busy", 1, 3, 0)])),
            lambda: chat.load(Transcript(choose([[], records]))),
            lambda: chat.action_move(choose([-1, 1])),
            lambda: chat.action_pick_link(choose([-1, 1])),
            lambda: chat.find(choose(["a", "好", "", " ", "*"]), choose([True, False])),
            *(chat.action_toggle_fold, chat.action_page_up, chat.action_scroll_home, chat.action_open_link),
        ]
        for size in ((6, 1), (12, 4), (60, 20)):
            await app.pilot.resize_terminal(*size)
            for _ in range(300):
                choose(actions)()
                assert {cell_len(strip.text) for strip in app.strips()} == {size[0]}


async def test_a_new_width_drops_what_was_cached_for_the_old_one():
    async with hosted(*exchanges(5)) as app:
        for number in range(2000):
            Region(0, 0, 1, 1).intersection(Region(0, 0, number, 1))
        await app.pilot.resize_terminal(50, 20)
        await app.pilot.pause()
        assert Region.intersection.cache_info().currsize < 500
        assert {width for _, width in app.chat._page._cache} == {app.chat._page.width}
