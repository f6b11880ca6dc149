from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from codewave.tui.compat.driver import escape_hold
from codewave.tui.compat.input_decoder import InputDecoder
from codewave.tui.pauses import LONG_PAUSE, PAUSE
from tests.support.terminal import DOWN, ESC, FOCUS_LOST, UP, pasted


def names(messages):
    return [
        ("paste", m.text) if isinstance(m, events.Paste) else getattr(m, "key", type(m).__name__)
        for m in messages
    ]


def read(*bursts, pause=LONG_PAUSE):
    recorded = pause.join(burst.encode() for burst in bursts) + LONG_PAUSE
    return names(InputDecoder(0.005, ["alt+f"]).replay(recorded))


def test_a_lone_escape_waits_only_for_the_hold():
    decoder = InputDecoder(0.005)
    assert decoder.patience is None
    assert names(decoder.feed(b"a\x1b")) == ["a"]
    assert decoder.patience == 0.005
    assert names(decoder.silence()) == ["escape"]
    assert names(decoder.silence()) == []
    assert decoder.patience is None


@given(st.lists(st.integers(0, 60), max_size=8))
def test_input_reads_the_same_wherever_it_is_split(cuts):
    data = ("中" + UP + pasted("a\r\n\x1b[31m\rred\x1b") + "\r").encode()
    decoder, edges = InputDecoder(0.005), [0, *sorted(cuts), len(data)]
    found = [name for a, b in pairwise(edges) for name in names(decoder.feed(data[a:b]))]
    assert found + names(decoder.silence()) == ["中", "up", ("paste", "a\n\x1b[31m\nred\x1b"), "enter"]


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        ("\x1b.", ["alt+full_stop"]),
        ("\x1bno", ["alt+n", "o"]),
        ("\x1b中\x1bÉ\x1b ", ["alt+中", "alt+shift+é", "alt+space"]),
        ("\x1b\x03\x1b\t", ["alt+ctrl+c", "alt+tab"]),
        ("\x1bb\x1bd\x1b\x7f\x1b\r", ["ctrl+left", "alt+delete", "alt+backspace", "alt+enter"]),
        ("\x1bf\x1b1\x1b\x18" + UP, ["alt+f", "alt+1", "alt+ctrl+x", "up"]),
        (ESC + UP + "\x1b\x1bOB\x1b[1;3A", ["alt+up", "alt+down", "alt+up"]),
        ("\x1b[", ["alt+left_square_bracket"]),
        ("\x1bO", ["alt+shift+o"]),
        ("\x1b[27;2;13~\x1b[13;2u", ["shift+enter"] * 2),
        (ESC * 2, ["escape"] * 2),
        ("\x1b\x1b中", ["escape", "alt+中"]),
        (ESC + pasted("p"), ["escape", ("paste", "p")]),
        (ESC + FOCUS_LOST, ["escape", "AppBlur"]),
    ],
)
def test_an_escape_with_a_key_is_alt(data, keys):
    assert read(data) == keys


@given(st.characters(codec="utf-8", exclude_characters=ESC))
def test_no_alt_key_is_an_escape_or_types(character):
    (key,) = InputDecoder(0.005).replay((ESC + character).encode() + LONG_PAUSE)
    assert key.key != "escape" and not key.is_printable


@pytest.mark.parametrize(
    "unknown",
    ["\x1b[99;9z", "\x1b\x1b[99z", "\x1b]11;rgb:0/0/0\x07", "\x1bP>|term\x1b\\", "\x1b[97;1:3u", "\x1b[1;"],
)
def test_an_unknown_sequence_does_nothing(unknown):
    assert read(unknown, "a" + UP) == ["a", "up"]


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
@pytest.mark.parametrize(
    "lines", [("a", "!b", "c"), ("a", "\t!b", ""), ("", "!b", ""), ("a", "\x1b[1mb", "")]
)
@given(cuts=st.lists(st.integers(0, 12), max_size=4))
def test_unmarked_lines_are_a_paste_wherever_they_are_split(end, lines, cuts):
    data, decoder = end.join(lines).encode(), InputDecoder(0.005)
    edges = pairwise([0, *sorted(cuts), len(data)])
    found = [message for a, b in edges for message in decoder.feed(data[a:b])] + list(decoder.silence())
    assert "".join(m.text if isinstance(m, events.Paste) else m.character for m in found) == "\n".join(lines)
    assert not {"enter", "ctrl+j", "tab"} & set(names(found))


def test_the_late_parts_of_a_paste_are_pasted_too_and_an_enter_after_a_pause_is_a_key():
    assert read("a\r\nb\r", "\n!c\r", pause=PAUSE * 3) == [("paste", "a\nb\n"), ("paste", "!c\n")]
    assert read("a\rb", "\r") == [("paste", "a\nb"), "enter"]


def test_one_line_and_enter_are_keys_and_so_is_what_follows_a_pause():
    assert read("a\r", "b\r", pause=PAUSE) == ["a", "enter", "b", "enter"]
    assert read(f"a\r{DOWN}\r") == ["a", "enter", "down", "enter"]


def test_a_pause_within_a_paste_is_no_escape():
    decoder = InputDecoder(0.005)
    assert names(decoder.feed(b"\x1b[200~text\x1b")) == []
    assert decoder.patience is None


def test_bytes_that_are_not_utf8_do_not_end_the_input():
    assert names(InputDecoder(0.005).feed(b"\xfea"))[-1] == "a"


@pytest.mark.parametrize(
    ("remote", "setting", "seconds"), [(False, None, 0.005), (True, None, 0.05), (True, 0, 0)]
)
def test_the_hold_is_longer_over_ssh_unless_it_is_set(monkeypatch, remote, setting, seconds):
    if remote:
        monkeypatch.setenv("SSH_TTY", "/dev/pts/1")
    assert escape_hold(setting) == seconds
