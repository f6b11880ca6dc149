import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codewave.records import Notice
from codewave.tui.text import log_text, notice_colour, notice_headline, one_line, safe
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
