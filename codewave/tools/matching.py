"""Finds the lines that match a regular expression."""

import math
import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codewave.errors import ToolError
from codewave.tools.reading import BLOCK_BYTES, Source, Stopped

MATCH_SECONDS = 2.0

# The syntax that ripgrep and `regex` read alike on ASCII text, and that cannot see past a line's end.
_PORTABLE = re.compile(
    r"""(?: [\w !"#%&',\-/:;<=>@`~.^$|)] | \((?!\?|\*) | \(\?: | [*+?](?!\+) | \{\d+(?:,\d*)?\}(?!\+)
          | \\[bdsSw.*+?()\[\]{}|^$\\] | \[(?:\w-\w|[\w .,'"/]|\\[dsw])+\] )+""",
    re.VERBOSE | re.ASCII,
)
_BEYOND_PLAIN_ASCII = r"(?-u:[\x08\x0d\x1b-\x1f\x80-\xff])"
_MAX_REPETITIONS = 100_000
_BATCH_BYTES = 100_000  # Far below what any system allows for a command line.


@dataclass(frozen=True)
class Line:
    """`column` is where the match starts, and None for a line of context."""

    number: int
    text: str
    column: int | None = None


class Matcher:
    """`regex` gives every answer. ripgrep, if there, only rules out files, so both ways agree."""

    def __init__(self, pattern: str, ignore_case: bool, stopped: Stopped) -> None:
        import regex

        if _repetitions(pattern) > _MAX_REPETITIONS:
            raise ToolError("The pattern repeats something more than 100,000 times.", "Use + or * instead.")
        try:
            self._expression = regex.compile(pattern, regex.MULTILINE | (regex.IGNORECASE * ignore_case))
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise ToolError(
                f"The pattern is not a valid regular expression: {error}.",
                "Put a backslash before characters such as ( [ { that you mean literally.",
            ) from None
        self._portable = bool(_PORTABLE.fullmatch(pattern))
        self._options = ["--ignore-case"] * ignore_case + ["-e", pattern, "-e", _BEYOND_PLAIN_ASCII]
        self._stopped = stopped

    def candidates(self, paths: list[Path]) -> Iterator[Path]:
        """Those of `paths` that may match, in order."""
        ripgrep = shutil.which("rg") if self._portable and len(paths) > 1 else None
        for batch in _batches(paths):
            kept = self._ask(ripgrep, batch) if ripgrep and not self._stopped() else None
            for path in batch:
                if self._stopped():
                    return
                if kept is None or os.fsencode(path) in kept or path.suffix == ".log":
                    yield path

    def lines(self, source: Source, context: int) -> Iterator[Line]:
        earlier: deque[Line] = deque(maxlen=context)
        number, owed = 1, 0
        while not self._stopped() and (block := source.stream.read(BLOCK_BYTES)):
            block += source.stream.readline(BLOCK_BYTES)
            text = source.clean(block)
            lines = text.removesuffix("\n").split("\n")
            hopeless = self._portable and not owed and self._column(text) is None
            for index in range(max(0, len(lines) - context) if hopeless else 0, len(lines)):
                if self._stopped():
                    return
                line = Line(number + index, lines[index], self._column(lines[index]))
                if line.column is not None:
                    yield from earlier
                    earlier.clear()
                    owed = context + 1
                if owed:
                    owed -= 1
                    yield line
                else:
                    earlier.append(line)
            number += block.count(b"\n")

    def _column(self, text: str) -> int | None:
        try:
            found = self._expression.search(text, timeout=MATCH_SECONDS, concurrent=True)
        except TimeoutError:
            raise ToolError("The pattern takes too long to match.", "Avoid nested repetition.") from None
        return found.start() if found else None

    def _ask(self, ripgrep: str, batch: list[Path]) -> set[bytes] | None:
        """The files that match or need decoding, or None if ripgrep could not tell."""
        flags = ["--no-config", "--files-with-matches", "--null", "--text", "--encoding=none"]
        try:
            process = subprocess.Popen(
                [ripgrep, *flags, *self._options, "--", *batch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={},
            )
        except OSError:
            return None
        with process:
            while not self._stopped():
                try:
                    names = process.communicate(timeout=0.02)[0]
                except subprocess.TimeoutExpired:
                    continue
                return set(names.split(b"\0")) if process.returncode in (0, 1) else None
            process.kill()
        return None


def _repetitions(pattern: str) -> int:
    """At most how far `regex` unrolls the pattern, which it does with no limit on time or memory."""
    counts = [(bracket, int(count)) for bracket, count in re.findall(r"(\)?)\{(\d{1,12})[,}]", pattern)]
    single = max((count for bracket, count in counts if not bracket), default=1)
    return math.prod(count or 1 for bracket, count in counts if bracket) * (single or 1)


def _batches(paths: list[Path]) -> Iterator[list[Path]]:
    batch, size = list[Path](), 0
    for path in paths:
        batch.append(path)
        size += len(str(path))
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
