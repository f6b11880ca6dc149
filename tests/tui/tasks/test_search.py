import io
import threading
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from codewave.tui.tasks import search as searching
from codewave.tui.tasks.search import BLOCK_BYTES, MAX_MATCHES, search


def find(data, query):
    return search(io.BytesIO(data), query, threading.Event())


@given(
    st.lists(st.sampled_from(["", "hay", "hay hay", "a.B", "aXb", "x A.b"]), max_size=40), st.integers(8, 40)
)
def test_blocks_give_what_a_line_by_line_search_gives(lines, block_bytes):
    with patch.object(searching, "BLOCK_BYTES", block_bytes):
        found = find("".join(f"{line}\n" for line in lines).encode(), "a.b")
    hits = [number for number, line in enumerate(lines, 1) if "a.b" in line.lower()]
    near = [(n, line) for n, line in enumerate(lines, 1) if any(abs(n - hit) <= 2 for hit in hits)]
    assert (found.matches, list(found.lines.items())) == (len(hits), near)


def test_colours_line_ends_and_stray_bytes_hide_nothing():
    assert find(b"\xff\r\n\x1b[31mer\x1b[0mror\r\n", "ERROR").lines == {1: "\ufffd", 2: "error"}


def test_a_match_across_the_pieces_of_a_huge_line_counts_once_and_is_excerpted():
    line = b"x" * (2 * BLOCK_BYTES - 3) + b"needle" + b"x" * (3 * BLOCK_BYTES) + b"needle"
    found = find(line + b"\nneedle\n", "needle")
    assert (found.matches, found.lines[2]) == (2, "needle")
    assert "xneedlex" in found.lines[1]
    assert len(found.lines[1]) < 500


def test_it_says_when_there_are_more_matches_than_it_keeps():
    for count, more in ((MAX_MATCHES, False), (MAX_MATCHES + 1, True)):
        found = find(b"y\n" * count, "y")
        assert (found.matches, found.more) == (MAX_MATCHES, more)


def test_an_abandoned_search_reads_no_further():
    log, abandoned = io.BytesIO(b"hay\n" * BLOCK_BYTES), threading.Event()
    abandoned.set()
    search(log, "needle", abandoned)
    assert log.tell() <= 2 * BLOCK_BYTES
