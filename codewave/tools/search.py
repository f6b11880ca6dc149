"""The Glob and Grep tools."""

import heapq
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, Field
from pydantic.json_schema import SkipJsonSchema

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files import globs
from codewave.files.disk import locate, shown
from codewave.files.matching import Line, Matcher, TooLong
from codewave.files.reading import MAX_OUTPUT_CHARACTERS, Stopped, clip, in_thread, open_text
from codewave.permissions.actions import Permit, ReadPath
from codewave.tools.search_scope import Gap, Scope
from codewave.tools.typed import Parameters, TypedTool

MAX_PATHS = 200
MAX_LINES = 300
MAX_LINE_CHARACTERS = 400
MAX_PATTERN_CHARACTERS = 10_000

_SEEKS_LINE_END = lazy_pattern(r"\n|(?<![\\^])\\n|\\s\\S|\(\?[a-z]*s")


class GlobParameters(Parameters):
    pattern: str = Field(min_length=1, max_length=MAX_PATTERN_CHARACTERS)
    path: str = ""


class GrepParameters(GlobParameters):
    glob: str = Field("", max_length=MAX_PATTERN_CHARACTERS, description="Only such files, e.g. *.py")
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    # Models also use the names that they learned from grep's flags.
    ignore_case: bool = Field(False, validation_alias=AliasChoices("ignore_case", "-i"))
    context: int = Field(0, ge=0, le=100, validation_alias=AliasChoices("context", "-C"))
    multiline: bool = Field(False, description="A match may span lines, and . matches a line end")
    # Understood, but not worth their place in every request.
    before: SkipJsonSchema[int] = Field(0, ge=0, le=100, validation_alias="-B")
    after: SkipJsonSchema[int] = Field(0, ge=0, le=100, validation_alias="-A")
    numbered: SkipJsonSchema[bool] = Field(True, validation_alias="-n")
    head_limit: SkipJsonSchema[int] = Field(0, ge=0)
    offset: SkipJsonSchema[int] = Field(0, ge=0, le=1_000_000_000)


@dataclass
class GlobTool(TypedTool[GlobParameters]):
    name = "Glob"
    description = "Find files by a pattern such as src/**/*.{ts,tsx}, newest first. Skips ignored files."
    parameters = GlobParameters
    side_by_side = True

    root: Path
    permit: Permit

    async def perform(self, arguments: GlobParameters, call: Call) -> ToolOutput:
        folder = locate(self.root, arguments.path or ".")
        pattern = arguments.pattern
        fixed, rest = ("", pattern) if pattern.startswith("!") else globs.split_fixed(pattern)
        start = locate(folder, fixed or ".")
        await self.permit.check(ReadPath(self.name, start))

        def search(stopped: Stopped) -> str:
            if not os.path.isdir(folder):
                raise FileError(f"{folder} is not a folder.", "Check the path.")
            scope = Scope(self.root, self.permit, stopped)
            found = dict(scope.files(start, f"/{rest or '**'}" if fixed else rest))
            if not _names_a_file(pattern) and any(kind != "ignored file" for kind in found.values()):
                for path in [path for path, kind in found.items() if kind == "ignored file"]:
                    scope.leave_out(path, Gap.IGNORED_MATCH)
                    del found[path]
            paths = [(-_modified(path), str(path)) for path in found]
            names = [shown(self.root, Path(path)) for _, path in heapq.nsmallest(MAX_PATHS, paths)]
            if len(paths) > len(names):
                names.append(f"[{len(paths) - len(names)} more: narrow the pattern.]")
            return "\n".join([*(names or ["No files match."]), *scope.notes(found=bool(names))])

        return ToolOutput(await in_thread(search))


@dataclass
class GrepTool(TypedTool[GrepParameters]):
    name = "Grep"
    description = "Search files for a regex; gives path:line:text. Skips ignored files."
    parameters = GrepParameters
    side_by_side = True

    root: Path
    permit: Permit

    async def perform(self, arguments: GrepParameters, call: Call) -> ToolOutput:
        start = locate(self.root, arguments.path or ".")
        await self.permit.check(ReadPath(self.name, start))

        def search(stopped: Stopped) -> str:
            scope = Scope(self.root, self.permit, stopped)
            matcher = Matcher(arguments.pattern, arguments.ignore_case, arguments.multiline, stopped)
            rows = _bounded(self._search(start, scope, matcher, arguments), arguments)
            notes = list(scope.notes(found=bool(rows)))
            if not rows and not arguments.multiline and _SEEKS_LINE_END.search(arguments.pattern):
                notes.append("[Each line was matched alone: set multiline for a match that spans lines.]")
            nothing = f"No matches past offset {arguments.offset}." if arguments.offset else "No matches."
            return "\n".join([*(rows or [nothing]), *notes])

        return ToolOutput(await in_thread(search))

    def _search(
        self, start: Path, scope: Scope, matcher: Matcher, arguments: GrepParameters
    ) -> Iterator[str]:
        paths = self._searchable(start, scope, arguments.glob) if os.path.isdir(start) else [start]
        for path in matcher.candidates(sorted(paths, key=str)):
            try:
                yield from self._report(path, scope, matcher, arguments)
            except TooLong:
                scope.leave_out(path, Gap.TOO_LONG)
            except FileError:
                if path == start:
                    raise
                scope.leave_out(path, Gap.BINARY if os.access(path, os.R_OK) else Gap.UNREADABLE)

    def _searchable(self, folder: Path, scope: Scope, glob: str) -> Iterator[Path]:
        """A secret file is set aside unread: to tell whether it matches would give its content away."""
        named = _names_a_file(glob)
        for path, kind in scope.files(folder, glob, self.root):
            if kind == "ignored file" and not (named and path.is_file() and not path.is_symlink()):
                scope.leave_out(path, Gap.SECRET if self.permit.withholds(path) else Gap.IGNORED)
            elif kind == "link":  # It may lead out of the folder that was permitted.
                scope.leave_out(path, Gap.LINK)
            elif kind == "special":
                scope.leave_out(path, Gap.BINARY)
            elif self.permit.withholds(path):
                scope.leave_out(path, Gap.SECRET)
            else:
                yield path

    def _report(self, path: Path, scope: Scope, matcher: Matcher, arguments: GrepParameters) -> Iterator[str]:
        name = shown(self.root, path)
        with open_text(path) as source:
            if source.guessed and not arguments.pattern.isascii():
                scope.leave_out(path, Gap.GUESSED)
            if arguments.output_mode == "content":
                around = arguments.before or arguments.context, arguments.after or arguments.context
                yield from _content(name, matcher.lines(source, *around), any(around), arguments.numbered)
            elif arguments.output_mode == "count":
                if count := sum(line.column is not None for line in matcher.lines(source)):
                    yield f"{name}:{count}"
            elif any(matcher.lines(source)):
                yield name


def _names_a_file(glob: str) -> bool:
    """Whoever spells out a file's name wants it, ignored or not."""
    return bool(re.fullmatch(r"(?!!)(.*/)?[^*?/]+", glob))


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


def _content(name: str, lines: Iterable[Line], with_context: bool, numbered: bool) -> Iterator[str]:
    previous = None
    for line in lines:
        if with_context and previous is not None and line.number > previous + 1:
            yield "--"
        previous = line.number
        mark = ":" if line.matches else "-"
        start = max(0, (line.column or 0) - 100) if len(line.text) > MAX_LINE_CHARACTERS else 0
        text = "…" * bool(start) + clip(line.text[start:], MAX_LINE_CHARACTERS)
        yield f"{name}{mark}{line.number}{mark}{text}" if numbered else f"{name}{mark}{text}"


def _bounded(rows: Iterable[str], arguments: GrepParameters) -> list[str]:
    kept: list[str] = []
    room, limit = MAX_OUTPUT_CHARACTERS, min(arguments.head_limit or MAX_LINES, MAX_LINES)
    for row in itertools.islice(rows, arguments.offset, None):
        room -= len(row)
        if len(kept) == limit or room < 0:
            kept.append("[More matches follow: narrow the pattern, path or glob.]")
            break
        kept.append(row)
    return kept
