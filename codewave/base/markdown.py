"""Editors render messages as Markdown. These keep a command's or a file's text from becoming markup."""

import re

from codewave.base.text import plain


def escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>~|&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(plain(text[: width * 10]).split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def code(text: str) -> str:
    line = one_line(text, 1000)
    ticks = _more_ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(text: str) -> str:
    text = plain(text).rstrip("\n")
    ticks = _more_ticks(text, 3)
    return f"{ticks}\n{text}\n{ticks}"


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
