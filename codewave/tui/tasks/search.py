"""Finds a text in a whole log, in bounded memory."""

import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import field
from typing import BinaryIO

from codewave.base.text import decode, plain
from codewave.base.values import dataclass

MAX_MATCHES = 500
CONTEXT_LINES = 2
BLOCK_BYTES = 128 * 1024

_OVERLAP_BYTES = 2048
_EXCERPT_CHARACTERS = 400


@dataclass
class Found:
    """`lines` holds the matching lines and those around them, by line number."""

    lines: dict[int, str] = field(default_factory=dict)
    matches: int = 0
    more: bool = False


def pattern_for(query: str) -> re.Pattern[str]:
    return re.compile(re.escape(query), re.IGNORECASE)


def search(log: BinaryIO, query: str, abandoned: threading.Event) -> Found:
    pattern, found = pattern_for(query), Found()
    before: deque[tuple[int, str]] = deque(maxlen=CONTEXT_LINES)
    last_match = -CONTEXT_LINES
    for first, text in _blocks(log):
        if abandoned.is_set():
            break
        if first > last_match + CONTEXT_LINES and not pattern.search(text):
            ending = text.rsplit("\n", CONTEXT_LINES)[-CONTEXT_LINES:]
            before.extend(enumerate(ending, first + text.count("\n") + 1 - len(ending)))
            continue
        for number, line in enumerate(text.split("\n"), first):
            if number == last_match:
                continue
            if match := pattern.search(line):
                if found.matches == MAX_MATCHES:
                    found.more = True
                    return found
                found.matches, last_match = found.matches + 1, number
                found.lines.update((earlier, _excerpt(context)) for earlier, context in before)
                found.lines[number] = _excerpt(line, match.end())
                before.clear()
            elif number <= last_match + CONTEXT_LINES:
                found.lines.setdefault(number, _excerpt(line))
            else:
                before.append((number, line))
    return found


def _blocks(log: BinaryIO) -> Iterator[tuple[int, str]]:
    """Runs of lines, each with the number of its first. A huge line comes in pieces that overlap."""
    number = 1
    while block := log.read(BLOCK_BYTES):
        block += log.readline(BLOCK_BYTES)
        text = plain(decode(block))
        yield number, text.removesuffix("\n")
        number += text.count("\n")
        if len(block) == 2 * BLOCK_BYTES and not block.endswith(b"\n"):
            log.seek(-_OVERLAP_BYTES, os.SEEK_CUR)


def _excerpt(line: str, reaching: int = 0) -> str:
    start = 0 if reaching <= _EXCERPT_CHARACTERS else reaching - _EXCERPT_CHARACTERS * 3 // 4
    end = start + _EXCERPT_CHARACTERS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
