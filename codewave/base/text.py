"""Turns what a program wrote for a terminal into what a reader would have seen."""

import re

EARLIER_LEFT_OUT = "[… earlier output is left out …]"

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|\Z)"  # colours and cursor moves
    r"|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links and other strings
    r"|[ -/]*[0-~]?)"
)
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_REDRAW = re.compile(rb"\r[^\r\n]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def decode(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


def plain(text: str) -> str:
    """No escape sequences or control characters; of a line redrawn with `\\r`, its last state."""
    text = _ESCAPE.sub("", _TO_LINE_START.sub("\r", text))
    if "\r" in text or "\b" in text:
        text = "\n".join(map(_last_drawn, text.split("\n")))
    return _CONTROL.sub("", text)


def last_frames(data: bytes) -> bytes:
    """Drops what was drawn over. The `\\r` before a line's last state stays, so that pieces can be joined."""
    if b"\x1b" in data:
        data = re.sub(_TO_LINE_START.pattern.encode(), b"\r", data)
    if b"\r" not in data or not _REDRAW.search(data):
        return data
    return b"\n".join(line[max(0, line.rstrip(b"\r").rfind(b"\r")) :] for line in data.split(b"\n"))


def marked_end(text: str, lines: int, characters: int) -> str:
    """`last_lines`, which says so if there was more."""
    kept = last_lines(text, lines, characters)
    return kept if kept == text.rstrip("\n") else f"{EARLIER_LEFT_OUT}\n{kept}"


def last_lines(text: str, lines: int, characters: int) -> str:
    kept = "\n".join(text.rstrip("\n").rsplit("\n", lines)[-lines:])
    return kept if len(kept) <= characters else "…" + kept[-characters:]


def _last_drawn(line: str) -> str:
    line = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character != "\b":
            kept.append(character)
        elif kept:
            kept.pop()
    return "".join(kept)
