"""The Glob and Grep tools."""

import heapq
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.errors import FileError, ToolError
from codewave.files import globs
from codewave.files.disk import locate, shown
from codewave.files.walk import walk
from codewave.permissions.actions import Permit, ReadPath
from codewave.tools.matching import Line, Matcher
from codewave.tools.reading import MAX_OUTPUT_CHARACTERS, Stopped, clip, in_thread, open_source
from codewave.tools.typed import Parameters, TypedTool

MAX_PATHS = 200
MAX_LINES = 300
MAX_LINE_CHARACTERS = 400
MAX_PATTERN_CHARACTERS = 10_000


class GlobParameters(Parameters):
    pattern: str = Field(min_length=1, max_length=MAX_PATTERN_CHARACTERS)
    path: str = ""


class GrepParameters(GlobParameters):
    glob: str = Field("", max_length=MAX_PATTERN_CHARACTERS, description="Only such files, e.g. *.py")
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    # Models also use the names that they learned from grep's flags.
    ignore_case: bool = Field(False, validation_alias=AliasChoices("ignore_case", "-i"))
    context: int = Field(0, ge=0, le=100, validation_alias=AliasChoices("context", "-C", "-A", "-B"))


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
        fixed, rest = globs.split_fixed(arguments.pattern)
        start = locate(folder, fixed or ".")
        await self.permit.check(ReadPath(self.name, start))

        def search(stopped: Stopped) -> str:
            if not os.path.isdir(folder):
                raise FileError(f"{folder} is not a folder.", "Check the path.")
            found = _files(start, f"/{rest or '**'}" if fixed else rest, stopped)
            paths = [(-_modified(path), str(path)) for path in found if not self.permit.hides(path)]
            names = [shown(self.root, Path(path)) for _, path in heapq.nsmallest(MAX_PATHS, paths)]
            if len(paths) > len(names):
                names.append(f"[{len(paths) - len(names)} more: narrow the pattern.]")
            return "\n".join(names) or "No files match."

        return ToolOutput(await in_thread(search))


@dataclass
class GrepTool(TypedTool[GrepParameters]):
    name = "Grep"
    description = "Search files for a regex, line by line; gives path:line:text. Skips ignored files."
    parameters = GrepParameters
    side_by_side = True

    root: Path
    permit: Permit

    async def perform(self, arguments: GrepParameters, call: Call) -> ToolOutput:
        start = locate(self.root, arguments.path or ".")
        await self.permit.check(ReadPath(self.name, start))
        return ToolOutput(await in_thread(lambda stopped: _bounded(self._search(start, arguments, stopped))))

    def _search(self, start: Path, arguments: GrepParameters, stopped: Stopped) -> Iterator[str]:
        matcher = Matcher(arguments.pattern, arguments.ignore_case, stopped)
        if not os.path.isdir(start):
            yield from self._report(start, matcher, arguments)
            return
        found = _files(start, arguments.glob or "*", stopped, self.root)
        # A link may lead out of the folder that was permitted, and a pipe would block.
        paths = [p for p in found if _is_regular(p) and not self.permit.hides(p)]
        for path in matcher.candidates(sorted(paths, key=str)):
            try:
                yield from self._report(path, matcher, arguments)
            except FileError:  # Binary, unreadable or gone.
                continue

    def _report(self, path: Path, matcher: Matcher, arguments: GrepParameters) -> Iterator[str]:
        name = shown(self.root, path)
        with open_source(path) as source:
            if arguments.output_mode == "content":
                yield from _content(name, matcher.lines(source, arguments.context), arguments.context)
            elif arguments.output_mode == "count":
                if count := sum(1 for _ in matcher.lines(source, 0)):
                    yield f"{name}:{count}"
            elif any(matcher.lines(source, 0)):
                yield name


def _files(folder: Path, glob: str, stopped: Stopped, root: Path | None = None) -> Iterator[Path]:
    """As in ignore files, a glob without a slash holds at any depth. One with may also start at `root`."""
    excluding, glob = glob.startswith("!"), glob.removeprefix("!")
    rooted = glob.removeprefix("./").removeprefix("/") if "/" in glob else f"**/{glob}"
    bases = "|".join(re.escape(os.path.join(base, "")) for base in (folder, root) if base)
    try:
        wanted = re.compile(f"(?:{bases}){globs.translate(rooted)}")
    except ValueError as error:
        raise ToolError(f"The glob is not valid: {error}.", "Correct it.") from None
    if os.path.isdir(folder):
        yield from (path for path in walk(folder, stopped) if bool(wanted.fullmatch(str(path))) != excluding)


def _is_regular(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


def _content(name: str, lines: Iterable[Line], context: int) -> Iterator[str]:
    previous = None
    for line in lines:
        if context and previous is not None and line.number > previous + 1:
            yield "--"
        previous = line.number
        mark = "-" if line.column is None else ":"
        start = max(0, (line.column or 0) - 100) if len(line.text) > MAX_LINE_CHARACTERS else 0
        text = "…" * bool(start) + clip(line.text[start:], MAX_LINE_CHARACTERS)
        yield f"{name}{mark}{line.number}{mark}{text}"


def _bounded(rows: Iterable[str]) -> str:
    kept: list[str] = []
    room = MAX_OUTPUT_CHARACTERS
    for row in rows:
        room -= len(row)
        if len(kept) == MAX_LINES or room < 0:
            kept.append("[More matches follow: narrow the pattern, path or glob.]")
            break
        kept.append(row)
    return "\n".join(kept) or "No matches."
