import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from codewave.records import Notice
from codewave.tui.chat.links import mark_targets, target_of
from codewave.tui.text import log_text, notice_colour, notice_headline, one_line, safe, shortened
from tests.tui.chat.host import task

HOSTILE = st.lists(
    st.sampled_from([*"\x1b[]0;m\r\n\t\b\x07\x9b\ud800a²", "\x1b[38;5;", "\x1b[31m", "\x1b]8;;u\x1b\\"])
).map("".join)


@given(HOSTILE)
def test_no_control_character_survives(text):
    for shown in (safe(text), one_line(text), log_text(text).plain):
        assert not {unicodedata.category(c) for c in shown.replace("\n", "")} & {"Cc", "Cs"}


def test_the_reader_sees_what_was_there():
    assert safe("a\x1b[2J\r\nb\tc\u202e") == "a␛[2J\nb   c\ufffd"
    assert one_line("ls\n\nrm x\n") == "ls ⏎ rm x"


@pytest.mark.parametrize(
    ("path", "short"),
    [("a/b.c", "a/b.c"), ("ab/c.d", "…/c.d"), ("日本語.c", "…語.c"), ("e\u0301" * 6, "…" + "e\u0301" * 4)],
)
def test_a_path_is_shortened_by_columns(path, short):
    assert shortened(path, 5) == short


@pytest.mark.parametrize(
    ("line", "targets"),
    [
        ("src/a.ts(12,5): error TS2322", ["src/a.ts:12"]),
        ("make: *** [Makefile:7: test] Error 1", ["Makefile:7"]),
        ("math.max(1,2) at 12:30 on localhost:80", []),
    ],
)
def test_locations_are_found_as_build_tools_write_them(line, targets):
    assert [target_of(span.style) for span in mark_targets(Text(line)).spans] == targets


def test_a_log_keeps_only_its_colours_and_last_state():
    text = log_text("\x1b[31m10%\r100%\x1b[K\x1b[0m\r\n\x1b]8;;http://x\x1b\\done")
    assert text.plain == "100%\ndone"
    assert [(s.start, s.end, s.style.color.number) for s in text.spans if s.style] == [(0, 4, 1)]


@pytest.mark.parametrize(
    ("fields", "event", "headline", "colour"),
    [
        ({"status": "completed", "exit_code": 0}, "ended", "✓ Completed: [/x] (12s, exit code 0)", "success"),
        ({"status": "failed", "exit_code": 2}, "ended", "✗ Failed: [/x] (12s, exit code 2)", "error"),
        ({"status": "killed"}, "ended", "■ Killed: [/x] (12s)", "warning"),
        ({}, "matched", "◆ Matched: [/x] (12s)", "primary"),
        ({}, "input:1", "? Waiting for input: [/x] (12s)", "warning"),
    ],
)
def test_headlines(fields, event, headline, colour):
    notice = Notice(task=task(description="[/x]", **fields), event=event)
    assert (notice_headline(notice), notice_colour(notice)) == (headline, colour)
