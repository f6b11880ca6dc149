import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textual.color import Color

from codewave.tui.chat.highlight import Highlighter
from codewave.tui.chat.ink import COLOURS, Ink
from codewave.tui.chat.links import location, target_of
from codewave.tui.chat.parts import MOST_CHARACTERS, MOST_LINES, cut
from codewave.tui.chat.splitter import Splitter

INK = Ink(dict.fromkeys((*COLOURS, "foreground-muted"), "#ffffff"), Color(0, 0, 0), Highlighter())
PIECES = st.lists(
    st.sampled_from(
        [
            *["\n", "\n\n", "\r\n", " ", "   ", "\t", "- ", "1. ", "> ", "# ", "```", "```py\n", "~~~", "`"],
            *["**", "_", "~~", "[a](", "![", "]", ")", "a|b\n-|-\n", "|", "---", "<b>", "&#x202e;", "&#13;"],
            *["word ", "你好", "e\u0301", "👍", "\x1b[2J", "\ud800", "a.py:1", "<http://x>"],
        ]
    ),
    max_size=40,
)


def lines(source, width=40):
    return [line for part in Splitter(source).parts() for line in part.draw(width, INK)]


def drawn(source, width=40):
    return "\n".join(line.strip.text.rstrip() for line in lines(source, width))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# Title\ntext **bold** `a*b`", "Title\n\ntext bold a*b"),
        ("<script>x</script>\n\n[red]a[/] :smile:", "<script>x</script>\n\n[red]a[/] :smile:"),
        ("a\x1b]0;t\x07", "a␛]0;t␇"),
        ("- a\n  - b\n- c", "• a\n  • b\n• c"),
        ("1. a\n\n    more\n2. b", "1. a\n\n    more\n2. b"),
        ("1. a\n   ```\n   x\n\n   y\n   ```\n2. b", "1. a\n\n    x\n\n    y\n\n2. b"),
        ("- ```\n  x\n  ```\n\n**b**", "•\n   x\n\nb"),
        ("````md\n```\nx\n```\n````\nend", " ```\n x\n ```\n\nend"),
        ("```\nx\n``", " x"),
        ("a\r\n\r\n```\r\nx\r\n```\r\nb", "a\n\n x\n\nb"),
        ("- a\n```\nx\n```\n b", "• a\n\n x\n\nb"),
        ("> a\n> b", "│ a\n│ b"),
        ("[docs](http://x.org) <http://y.org>", "docs (http://x.org) http://y.org"),
        ("[1]: http://x.org", "[1]: http://x.org"),
        ("a|n\n-|-:\n写|100\nb|2", "a      n\n────────\n写   100\nb      2"),
    ],
)
def test_markdown(source, expected):
    assert drawn(source) == expected


def test_a_table_too_wide_for_the_screen_loses_no_cell():
    assert drawn("a|b|c|d\n-|-|-|-\n1|2|3|4", 10) == "a: 1\nb: 2\nc: 3\nd: 4\n"


def test_a_long_table_stays_a_table():
    text = drawn("a|b\n-|-\n" + "".join(f"{n}|x\n" for n in range(120)))
    assert "|" not in text
    assert text.count("x") == 120


def test_wide_and_combining_characters_keep_their_width():
    assert drawn("你好世界你好", 5) == "你好\n世界\n你好"
    assert drawn("e\u0301" * 6, 5) == "e\u0301" * 5 + "\ne\u0301"


@settings(max_examples=150)
@given(PIECES, st.integers(1, 50))
def test_streamed_is_drawn_as_whole_and_stays_text(pieces, width):
    splitter = Splitter()
    for piece in pieces:
        splitter.feed(piece)
        splitter.parts()
    assert splitter.parts() == Splitter("".join(pieces)).parts()
    assert not set("\x1b\r\n\t\ud800\u202e") & set(
        "".join(x.strip.text for x in lines("".join(pieces), width))
    )


@pytest.mark.parametrize("unit", ["x", "x ", "x\n", "- x\n", "  x\n"])
@pytest.mark.parametrize("opening", ["", "```\n"])
def test_giants_become_small_parts_and_lose_nothing(opening, unit):
    text = unit * 10_000
    for sources in (list(cut(text)), [part.source for part in Splitter(opening + text).parts()]):
        assert max(map(len, sources)) <= MOST_CHARACTERS + 2 * MOST_LINES
        assert max(source.count("\n") for source in sources) <= 2 * MOST_LINES
        assert "".join(sources).count("x") == 10_000


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        ("see src/a.py:12:5, at 12:30 or localhost:80 or 127.0.0.1:80", {"src/a.py:12"}),
        ("(http://x.org:80/a).", {"http://x.org:80/a"}),
        ('File "/my dir/a.py", line 7', {"/my dir/a.py:7"}),
    ],
)
def test_targets(source, targets):
    assert {target_of(s.style) for line in lines(source) for s in line.strip} - {None} == targets


def test_locations():
    found = [location(target) for target in ("a.py", "a%20b.py#L3", "a.py:3-9", "ssh://host")]
    assert found == [("a.py", 1), ("a b.py", 3), ("a.py", 3), None]
