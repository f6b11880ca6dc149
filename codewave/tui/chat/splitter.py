"""Cuts Markdown into parts as it arrives, without parsing it: only what is seen gets parsed."""

import copy
import re

from codewave.tui.chat.parts import GAP, MOST_CHARACTERS, MOST_LINES, Code, Part, Prose, cut
from codewave.tui.text import TAB_SIZE

_BULLET = r"(?:[-+*]|\d{1,9}[.)]) +"
_ITEM = re.compile(_BULLET)
_FENCE = re.compile(rf"( *({_BULLET})?)(`{{3,}}+(?!.*`)|~{{3,}}) *([\w+#.-]*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ :|-]+")


class Splitter:
    def __init__(self, text: str = "") -> None:
        self._unread = [text]
        self._finished: list[Part] = []
        self._lines: list[str] = []
        self._size = 0
        self._indent = 0
        self._fence = ""
        self._language = ""
        self._in_list = False
        self._gap_due = False
        self._begun = False

    def feed(self, text: str) -> None:
        self._unread.append(text)

    def parts(self) -> list[Part]:
        *lines, unended = "".join(self._unread).split("\n")
        for line in lines:
            self._read(line)
        *whole, unended = cut(unended)
        for piece in whole:
            self._keep(piece)
        self._unread = [unended]
        # More may follow, so the end is read by a copy.
        trial: Splitter = copy.copy(self)
        trial._finished, trial._lines = [], self._lines.copy()
        if unended and not (self._fence and self._fence.startswith(unended.strip())):
            trial._read(unended)
        trial._finish_part()
        return self._finished + trial._finished

    def _read(self, line: str) -> None:
        line = line.removesuffix("\r").expandtabs(TAB_SIZE)
        body = line.lstrip(" ")
        indent = len(line) - len(body)
        if self._fence:
            closes = body.startswith(self._fence) and not body.rstrip().strip(self._fence[0])
            if closes and indent < self._indent + 4:
                self._end_stretch()
                self._fence = ""
            else:
                self._keep(line[min(indent, self._indent) :])
        elif not body:
            self._end_stretch()
        elif (indent < 4 or self._in_list) and (fence := _FENCE.match(line)):
            self._end_stretch()
            self._in_list = bool(fence[2]) or (self._in_list and indent > 0)
            if fence[2]:
                self._add(Prose(fence[2], indent))
            self._indent, self._fence, self._language = len(fence[1]), fence[3], fence[4].lower()
        else:
            if indent < self._indent:
                self._finish_part()
            if not self._lines:
                # Parsed alone, the indented rest of a list item would be taken for code.
                self._in_list &= indent > 0
                self._indent = indent if self._in_list else 0
            self._in_list |= bool(_ITEM.match(body))
            self._keep(line[self._indent :])

    def _keep(self, line: str) -> None:
        for piece in cut(line) if len(line) > MOST_CHARACTERS else (line,):
            # A list is best cut before an item of its outer level.
            most = MOST_LINES * (2 if piece.startswith(" ") else 1)
            if len(self._lines) >= most or self._size + len(piece) > MOST_CHARACTERS:
                self._cut_stretch()
            self._lines.append(piece)
            self._size += len(piece)

    def _cut_stretch(self) -> None:
        head = self._lines[:2]
        self._finish_part()
        is_table = not self._fence and len(head) == 2 and _TABLE_RULE.fullmatch(head[1])
        if is_table and len("".join(head)) < MOST_CHARACTERS // 2:
            self._lines, self._gap_due = head, True

    def _end_stretch(self) -> None:
        self._finish_part()
        self._gap_due = True

    def _finish_part(self) -> None:
        if self._lines:
            source = "\n".join(self._lines)
            self._add(
                Code(source, self._language, self._indent) if self._fence else Prose(source, self._indent)
            )
        self._lines, self._size = [], 0

    def _add(self, part: Part) -> None:
        self._finished += [GAP, part] if self._gap_due and self._begun else [part]
        self._begun, self._gap_due = True, False
