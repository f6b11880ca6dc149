from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from codewave.tui.driver import InputDecoder, escape_hold
from tests.support.terminal import UP, pasted


def names(messages):
    return [("paste", m.text) if isinstance(m, events.Paste) else m.key for m in messages]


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
    assert found == ["中", "up", ("paste", "a\n\x1b[31m\nred\x1b"), "enter"]


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        ("\x1b/x", ["escape", "slash", "x"]),
        ("\x1bno", ["escape", "n", "o"]),
        ("\x1b\x1b中", ["escape", "escape", "中"]),
        ("\x1b\x03", ["escape", "ctrl+c"]),
        ("\x1b" + pasted("p"), ["escape", ("paste", "p")]),
        ("\x1bb\x1bd\x1b\x7f\x1b\r", ["ctrl+left", "alt+delete", "alt+backspace", "alt+enter"]),
        ("\x1bf\x1b1\x1b\x18" + UP, ["alt+f", "alt+1", "alt+ctrl+x", "up"]),
        ("\x1b[27;2;13~\x1b[13;2u", ["shift+enter"] * 2),
    ],
)
def test_an_escape_with_a_key_is_alt_only_where_that_has_a_use(data, keys):
    assert names(InputDecoder(0.005, ["alt+f", "alt+1", "alt+ctrl+x"]).feed(data.encode())) == keys


def test_a_pause_within_a_paste_is_no_escape():
    decoder = InputDecoder(0.005)
    assert names(decoder.feed(b"\x1b[200~text\x1b")) == []
    assert decoder.patience is None


def test_bytes_that_are_not_utf8_do_not_end_the_input():
    assert names(InputDecoder(0.005).feed(b"\xffa"))[-1] == "a"


@pytest.mark.parametrize(
    ("remote", "setting", "seconds"), [(False, None, 0.005), (True, None, 0.05), (True, 0, 0)]
)
def test_the_hold_is_longer_over_ssh_unless_it_is_set(monkeypatch, remote, setting, seconds):
    if remote:
        monkeypatch.setenv("SSH_TTY", "/dev/pts/1")
    assert escape_hold(setting) == seconds
