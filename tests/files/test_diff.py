import re

from hypothesis import given
from hypothesis import strategies as st

from codewave.files.diff import split_lines, unified_diff
from codewave.files.replace import flatten, keep_line_ends

texts = st.lists(st.sampled_from(["a", "b", "\f", "\n", "\n", "\r\n"]), max_size=40).map("".join)


def patched(text, diff):
    old, new, used = split_lines(text), [], 0
    rows = [
        row.removesuffix("\n\\ No newline at end of file\n") for row in re.findall(r".*\n(?:\\.*\n)?", diff)
    ]
    for row in rows[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", row):
            start = int(hunk[1]) - (not hunk[2])
            new, used = new + old[used:start], start
            continue
        if row[0] != "+":
            assert old[used] == row[1:]
            used += 1
        if row[0] != "-":
            new.append(row[1:])
    return "".join(new + old[used:])


@given(texts, texts)
def test_applying_a_diff_gives_the_new_text(before, after):
    assert patched(before, unified_diff(before, after, "f")) == after


def test_scattered_changes_in_a_large_file_give_a_small_diff():
    before = "".join(f"line {number}\n" for number in range(20_000))
    after = before.replace("5000\n", "changed\n")
    diff = unified_diff(before, after, "f")
    assert (patched(before, diff), diff.count("\n")) == (after, 20)


@given(texts, texts)
def test_keeping_line_ends_changes_nothing_else(old, new):
    assert flatten(keep_line_ends(old, new)) == flatten(new)
    assert keep_line_ends(old, flatten(old)) == old
