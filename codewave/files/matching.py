"""Finds the lines that match a regular expression."""

import math
import os
import re
import select
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.errors import FileError, ToolError
from codewave.files.disk import MAX_FILE_BYTES
from codewave.files.reading import BLOCK_BYTES, OpenedText, Stopped
from codewave.files.walk import REPOSITORY_FOLDERS, walk

if TYPE_CHECKING:
    import regex

MATCH_SECONDS = 2.0

# The syntax that ripgrep and `regex` read alike on ASCII text, and that cannot see past a line's end.
_PORTABLE = lazy_pattern(
    r"""(?: [\w !"#%&',\-/:;<=>@`~.^$|)] | \((?!\?|\*) | \(\?: | [*+?](?!\+) | \{\d+(?:,\d*)?\}(?!\+)
          | \\[bdsSw.*+?()\[\]{}|^$\\] | \[(?:\w-\w|[\w .,'"/]|\\[dsw])+\] )+""",
    re.VERBOSE | re.ASCII,
)
_BEYOND_PLAIN_ASCII = r"(?-u:[\x00\x08\x0d\x1b-\x1f\x80-\xff])"
_MAX_REPETITIONS = 100_000
_BATCH_BYTES = 100_000  # Far below what any system allows for a command line.


@dataclass(frozen=True)
class Line:
    """`column` is where the match starts, and None for a line of context or one that a match runs into."""

    number: int
    text: str
    column: int | None = None
    continues_match: bool = False

    @property
    def matches(self) -> bool:
        return self.column is not None or self.continues_match


class TooLong(FileError):
    """A match may have been missed, as the text that it could span is too long to hold."""


class Matcher:
    """`regex` gives every answer. ripgrep, if there, only rules out files, so both ways agree."""

    def __init__(self, pattern: str, ignore_case: bool, multiline: bool, stopped: Stopped) -> None:
        import regex

        if _repetitions(pattern) > _MAX_REPETITIONS:
            raise ToolError("The pattern repeats something more than 100,000 times.", "Use + or * instead.")
        flags = regex.MULTILINE | (regex.IGNORECASE * ignore_case) | (regex.DOTALL * multiline)
        try:
            self._expression = regex.compile(pattern, flags)
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise ToolError(
                f"The pattern is not a valid regular expression: {error}.",
                "Put a backslash before characters such as ( [ { that you mean literally.",
            ) from None
        self._multiline = multiline
        self._portable = not multiline and bool(_PORTABLE.fullmatch(pattern))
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

    def candidates_below(self, root: Path) -> Iterator[Path]:
        """The files that may match and are not ignored, as they are found."""
        if not (ripgrep := shutil.which("rg")):
            yield from (path for path in walk(root, self._stopped) if not path.is_symlink())
            return
        skipped = [f"--glob=!{name}" for name in REPOSITORY_FOLDERS]
        asked = ["--files-with-matches", *self._options] if self._portable else ["--files"]
        with subprocess.Popen(
            [
                ripgrep,
                "--no-config",
                "--hidden",
                "--no-require-git",
                "--null",
                "--line-buffered",
                *skipped,
                *asked,
                "--",
                root,
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        ) as process:
            assert process.stdout
            try:
                rest = b""
                while not self._stopped():
                    if select.select([process.stdout], [], [], 0.02)[0]:
                        if not (data := process.stdout.read(1 << 16)):
                            return
                        *names, rest = (rest + data).split(b"\0")
                        yield from (Path(os.fsdecode(name)) for name in names if not self._stopped())
            finally:
                process.kill()

    def span(self, line: str) -> tuple[int, int]:
        return found.span() if (found := self._search(line)) else (0, 0)

    def replaced(self, line: str, template: str) -> str:
        import regex

        try:
            return self._expression.sub(template, line, timeout=MATCH_SECONDS)
        except (regex.error, IndexError, TimeoutError) as error:
            raise ToolError(f"The replacement cannot be made: {error}.", "A group is written \\1.") from None

    def lines(self, source: OpenedText, before: int = 0, after: int = 0) -> Iterator[Line]:
        """Those that match, and so many around them."""
        earlier: deque[Line] = deque(maxlen=before)
        owed = 0
        try:
            for line in self._spanning(source) if self._multiline else self._each(source, before, after):
                if self._stopped():
                    return
                if line.matches:
                    yield from earlier
                    earlier.clear()
                    owed = after + 1
                if owed:
                    owed -= 1
                    yield line
                else:
                    earlier.append(line)
        except TimeoutError:
            raise ToolError("The pattern takes too long to match.", "Avoid nested repetition.") from None

    def _each(self, source: OpenedText, before: int, after: int) -> Iterator[Line]:
        """Skips the lines of a block without a match, but for those that may be context."""
        number, shown_until, whole = 1, 0, True
        while not self._stopped() and (block := source.stream.read(BLOCK_BYTES)):
            block += (rest := source.stream.readline(MAX_FILE_BYTES))
            whole &= len(rest) < MAX_FILE_BYTES
            text = source.clean(block)
            lines = text.removesuffix("\n").split("\n")
            hopeless = self._portable and number > shown_until and self._column(text) is None
            for index in range(max(0, len(lines) - before) if hopeless else 0, len(lines)):
                if (column := self._column(lines[index])) is not None:
                    shown_until = number + index + after
                yield Line(number + index, lines[index], column)
            number += block.count(b"\n")
        if not whole:
            raise TooLong("A line is longer than 20 MB.")

    def _spanning(self, source: OpenedText) -> Iterator[Line]:
        text = source.clean(source.stream.read(MAX_FILE_BYTES))
        found = self._search(text)
        start = 0
        for number, line in enumerate(text.removesuffix("\n").split("\n") if found else (), 1):
            following = start + len(line) + 1
            column, continues = None, False
            while found and found.start() < following:
                if found.start() < start:
                    continues = True
                elif column is None:
                    column = found.start() - start
                if found.end() > following:
                    break
                position = max(found.end(), found.start() + 1)
                found = (
                    self._search(text, position) if position <= len(text) and not self._stopped() else None
                )
            yield Line(number, line, column, continues)
            start = following
        if source.stream.read(1):
            raise TooLong("The file is larger than 20 MB.")

    def _column(self, text: str) -> int | None:
        return found.start() if (found := self._search(text)) else None

    def _search(self, text: str, start: int = 0) -> "regex.Match[str] | None":
        return self._expression.search(text, start, timeout=MATCH_SECONDS, concurrent=True)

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
