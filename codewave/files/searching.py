"""The person's search of a project, and the replacing of what it finds. Everything blocks."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from codewave.base.values import dataclass
from codewave.errors import FileError, UsageError
from codewave.files import globs
from codewave.files.diff import split_lines
from codewave.files.disk import read_bytes, shown
from codewave.files.matching import Matcher
from codewave.files.reading import Stopped, open_text
from codewave.files.revision import revision_diff
from codewave.files.seen import version_of
from codewave.files.text import TextFile
from codewave.protocol.review import Rewrite

MAX_REPLACED_FILES = 1000
_AROUND_MATCH = 200


@dataclass(frozen=True)
class Query:
    """`files` has globs or folders; one after a ! is left out. A capital in `text` makes case count."""

    text: str
    is_regex: bool = False
    files: str = ""

    def matcher(self, stopped: Stopped) -> Matcher:
        pattern = self.text if self.is_regex else re.sub(r"[.*+?()\[\]{}|^$\\]", r"\\\g<0>", self.text)
        letters = re.sub(r"\\.", "", pattern)
        return Matcher(pattern, letters == letters.lower(), False, stopped)


@dataclass(frozen=True)
class Hit:
    """`text` is the line, or its part around the match, which begins at `start` in it."""

    path: Path
    line: int
    column: int
    text: str
    start: int
    end: int


def hits(root: Path, query: Query, stopped: Stopped) -> Iterator[Hit]:
    matcher, is_wanted = query.matcher(stopped), _filter(query.files)
    for path in matcher.candidates_below(root):
        if not is_wanted(str(path.relative_to(root))):
            continue
        with contextlib.suppress(FileError), open_text(path) as source:
            for line in matcher.lines(source):
                start, end = matcher.span(line.text)
                cut = max(0, start - _AROUND_MATCH)
                text = line.text[cut : start + _AROUND_MATCH]
                yield Hit(path, line.number, start, text, start - cut, end - cut)


def replacements(root: Path, query: Query, new: str, stopped: Stopped) -> tuple[list[Rewrite], str]:
    """Also gives their diff."""
    found = (path for path, _ in itertools.groupby(hits(root, query, stopped), lambda hit: hit.path))
    paths = sorted(itertools.islice(found, MAX_REPLACED_FILES + 1))
    if len(paths) > MAX_REPLACED_FILES:
        raise UsageError(f"That is in more than {MAX_REPLACED_FILES:,} files.", "Narrow it with the filter.")
    matcher, rewrites, diffs = query.matcher(stopped), [], []
    template = new if query.is_regex else new.replace("\\", "\\\\")
    for path in paths:
        old = TextFile.for_editing(before := read_bytes(path) or b"", path)
        lines = ((line, line.removesuffix("\n").removesuffix("\r")) for line in split_lines(old.text))
        text = "".join(matcher.replaced(bare, template) + line[len(bare) :] for line, bare in lines)
        if text == old.text:
            continue
        try:
            rewrites.append(Rewrite(path, old.encode(text), version_of(before).hex()))
        except FileError as error:
            raise FileError(f"{shown(root, path)}: {error.cause}", "Leave it out with the filter.") from None
        diffs.append(
            revision_diff(old, TextFile(text, old.encoding, old.bom, old.guessed), shown(root, path))
        )
    return rewrites, "".join(diffs)


def _filter(written: str) -> Callable[[str], bool]:
    def expression(words: list[str]) -> re.Pattern[str] | None:
        try:
            options = [globs.translate(word.removeprefix("./").strip("/")) for word in words]
            return re.compile(f"(?:^|/)(?:{'|'.join(options)})(?:/|$)") if options else None
        except (ValueError, re.error):
            raise UsageError("The file filter is no glob.", "Write it like *.py, src, !tests.") from None

    words = re.findall(r"(?:\{[^}]*\}|[^\s,])+", written)
    wanted = expression([word for word in words if word[0] != "!"])
    unwanted = expression([word[1:] for word in words if word[0] == "!" and word[1:]])
    return lambda name: bool(not wanted or wanted.search(name)) and not (unwanted and unwanted.search(name))
