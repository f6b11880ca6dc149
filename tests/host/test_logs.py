from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from codewave.host.logs import ColoursOnly

WRITTEN = (
    "\x1b[31m红\x1b[0m\x1b]0;title\x07 1%\r\x1b[2J\x1b]52;c;eA==\x1b\\\x1b[?1049h\x1bc\x9b\x07done\n".encode()
)


@given(st.lists(st.integers(0, len(WRITTEN))))
def test_only_colours_reach_a_terminal_however_the_output_is_cut(cuts):
    edges, colours = [0, *sorted(cuts), len(WRITTEN)], ColoursOnly()
    shown = "".join(colours.feed(WRITTEN[start:end]) for start, end in pairwise(edges))
    assert shown == "\x1b[31m红\x1b[0m 1%\rdone\n"
