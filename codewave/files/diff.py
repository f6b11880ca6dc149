"""Compares texts line by line, in time that stays near linear for large files."""

import difflib
import io
from typing import Literal

Opcode = tuple[Literal["replace", "delete", "insert", "equal"], int, int, int, int]

# Past this many differing lines, difflib's quadratic search would take seconds.
_MAX_SEARCHED_LINES = 6000


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only `\\n` ends one, as for grep and compilers: a form feed does not."""
    return io.StringIO(text, newline="\n").readlines()


def compare(old: list[str], new: list[str]) -> list[Opcode]:
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    tail = next((i for i in range(shorter - head) if old[-1 - i] != new[-1 - i]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = _compare_middle(old[head:old_end], new[head:new_end])
    codes: list[Opcode] = [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
    return [code for code in codes if code[1] < code[2] or code[3] < code[4]]


def unified_diff(before: str | None, after: str, name: str, remark: str = "") -> str:
    """Empty if nothing differs and there is no remark. `before` is None for a new file."""
    old, new = split_lines(before or ""), split_lines(after)
    body = []
    for hunk in _Known(compare(old, new)).get_grouped_opcodes():
        body.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n")
        for tag, a, b, c, d in hunk:
            if tag == "equal":
                body += [_marked(" ", line) for line in old[a:b]]
            else:
                body += [_marked("-", line) for line in old[a:b]]
                body += [_marked("+", line) for line in new[c:d]]
    if remark:
        body[:1] = [f"{body[0].rstrip() if body else '@@ -0,0 +0,0 @@'} {remark}\n"]
    name = name.removeprefix("/")
    source = "/dev/null" if before is None else f"a/{name}"
    return f"--- {source}\n+++ b/{name}\n{''.join(body)}" if body or before is None else ""


class _Known(difflib.SequenceMatcher[str]):
    """Lends difflib's grouping into hunks to a comparison that is already made."""

    def __init__(self, codes: list[Opcode]) -> None:
        super().__init__()
        self._codes = codes

    def get_opcodes(self) -> list[Opcode]:
        return self._codes


def _compare_middle(old: list[str], new: list[str]) -> list[Opcode]:
    if len(old) + len(new) <= _MAX_SEARCHED_LINES:
        return difflib.SequenceMatcher(None, old, new).get_opcodes()
    if len(old) != len(new):
        return [("replace", 0, len(old), 0, len(new))]
    codes: list[Opcode] = []
    start = 0
    for end in range(1, len(old) + 1):
        same = old[start] == new[start]
        if end == len(old) or (old[end] == new[end]) != same:
            codes.append(("equal" if same else "replace", start, end, start, end))
            start = end
    return codes


def _span(start: int, end: int) -> str:
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, line: str) -> str:
    return mark + line if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
