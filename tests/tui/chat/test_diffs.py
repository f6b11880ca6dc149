import pytest
from textual.app import App

from codewave.tui.chat.diffs import read_diff
from codewave.tui.files.diff_view import DiffView

DIFF = "--- a/x.py\n+++ b/x.py\n@@ -9,2 +9,2 @@\n def f():\n-    return one + two\n+    return one + three\n"


async def drawn(diff, width):
    async with (app := App()).run_test(size=(width, 10)) as pilot:
        await app.mount(view := DiffView(diff))
        await pilot.pause()
        return [view.render_line(y) for y in range(view.virtual_size.height)]


@pytest.mark.parametrize(
    ("width", "rows"),
    [
        (60, ["9 def f():", "10 - return one + two", "10 + return one + three"]),
        (140, ["9 def f(): │ 9 def f():", "10 - return one + two │ 10 + return one + three"]),
        (25, ["9 def f():", "10 - return one +", "- two", "10 + return one +", "+ three"]),
    ],
)
async def test_lines_are_numbered_wrap_at_words_and_take_two_columns_where_there_is_room(width, rows):
    assert [" ".join(strip.text.split()) for strip in await drawn(DIFF, width)] == rows


async def test_only_the_changed_word_is_marked():
    grounds = {piece.text.strip(): piece.style.bgcolor for piece in (await drawn(DIFF, 60))[2]}
    assert grounds.pop("three") not in grounds.values()


def test_a_removed_line_that_looks_like_a_header_is_a_line():
    lines = read_diff("@@ -1 +1 @@\n--- a comment\n+++ a sum\n")
    assert [(line.mark, line.text) for line in lines] == [("-", "-- a comment"), ("+", "++ a sum")]


@pytest.mark.parametrize(("old", "texts"), [("a\r", ["a", "b"]), ("a", ["a", "b␍"])])
def test_a_carriage_return_shows_only_where_it_is_a_difference(old, texts):
    assert [line.text for line in read_diff(f"@@ -1 +1 @@\n-{old}\n+b\r\n")] == texts
