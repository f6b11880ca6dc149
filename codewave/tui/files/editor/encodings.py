"""The ways to read a file whose encoding is unknown. Every function blocks."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from codewave.files.text import CODE_PAGES, FOREIGN_RUN, TextFile
from codewave.tui.files.editor.disk_text import DiskText, disguised, undisguised

_OFFERED = (
    *CODE_PAGES,
    *("cp950", "cp1257", "cp1258", "koi8_u", "cp437", "cp850", "cp852", "cp866", "mac_roman"),
    *(f"iso8859_{part}" for part in (2, 5, 7, 8, 9, 13, 15)),
)
_SAMPLE_LEAD = 15


class Reading(NamedTuple):
    """`sample` is the first line that is not ASCII. `lacking` is a typed character that has no bytes."""

    encoding: str
    sample: str
    lacking: str


def readings(source: DiskText, text: str) -> list[Reading]:
    """Those that can hold what was typed come first."""
    typed, found = sorted(set(undisguised(text)) - set(source.file.text)), []
    for file in _fitting(source):
        line = next((line for line in file.text.split("\n") if not line.isascii()), "")
        start = run.start() if (run := FOREIGN_RUN.search(line)) else 0
        lacking = next((sign for sign in typed if not sign.encode(file.encoding, "ignore")), "")
        found.append(Reading(file.encoding, line[max(0, start - _SAMPLE_LEAD) :][:100], lacking))
    return sorted(
        found, key=lambda reading: (bool(reading.lacking), reading.encoding != source.file.encoding)
    )


def recast(source: DiskText, text: str, encoding: str, path: Path) -> tuple[DiskText, str]:
    """The source in `encoding`, and `text` with the parts that came from it read likewise."""
    known = replace(DiskText.of(_bytes_of(source), path, TextFile.named(encoding)), data=source.data)
    old, new = source.text.split("\n"), text.split("\n")
    same_lines = dict(zip(old, known.text.split("\n"), strict=True))
    runs: dict[str, str] = {}
    changed = "\n".join(line for line in new if line not in same_lines)
    for run in filter(changed.__contains__, set(FOREIGN_RUN.findall(source.text))):
        with contextlib.suppress(UnicodeError):
            data = undisguised(run).encode(source.file.encoding, "surrogateescape")
            runs[run] = disguised(data.decode(encoding))
    kept = re.compile("|".join(map(re.escape, sorted(runs, key=len, reverse=True))) or "(?!)")
    return known, "\n".join(same_lines.get(line) or kept.sub(lambda run: runs[run[0]], line) for line in new)


def as_drafted(source: DiskText, base: str, path: Path) -> DiskText:
    """A draft's text goes with the reading in which it was begun. That is still no more than a guess."""
    if source.file.guessed and source.text != base:
        for file in _fitting(source):
            if disguised(file.text.replace("\r\n", "\n")) == base:
                return DiskText.of(source.data, path, replace(file, guessed=True))
    return source


def _fitting(source: DiskText) -> Iterator[TextFile]:
    data = _bytes_of(source)
    for name in _OFFERED:
        with contextlib.suppress(UnicodeError):
            if (text := data.decode(name)).encode(name) == data:
                yield replace(TextFile.named(name), text=text)


def _bytes_of(source: DiskText) -> bytes:
    return source.file.encode(source.file.text)
