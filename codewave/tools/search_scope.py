"""Which files a search looks at, and how it says what it left out."""

import heapq
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from codewave.errors import ToolError
from codewave.files import globs
from codewave.files.disk import shown
from codewave.files.reading import Stopped
from codewave.files.walk import Kind, survey
from codewave.permissions.actions import Permit

MAX_NAMED = 10


class Gap(Enum):
    SECRET = "Not searched, as secret or under an ask rule; one given as path asks the user"
    UNREADABLE = "Not searched, as unreadable"
    TOO_LONG = "Not searched in full, as a match can span only 20 MB"
    IGNORED_MATCH = "Ignored files that match too"
    IGNORED = "Not searched, as ignored; give one as path to search it"
    LINK = "Links, not followed; give one as path to search it"
    BINARY = "Not searched, as they cannot be read as text"
    GUESSED = "Not UTF-8, so other text than ASCII may have been misread; Read takes an encoding"
    FOLDER = "Folders that match the glob; add /** for their files"


# Nearly every search has these, so they are said only where they may be why nothing was found.
_ROUTINE = (Gap.IGNORED, Gap.LINK, Gap.BINARY, Gap.GUESSED, Gap.FOLDER)
_NOT_ENTERED: dict[Kind, Gap] = {
    "ignored folder": Gap.IGNORED,
    "linked folder": Gap.LINK,
    "unreadable folder": Gap.UNREADABLE,
}


class Scope:
    """Of one search, in its thread."""

    def __init__(self, root: Path, permit: Permit, stopped: Stopped) -> None:
        self._root, self._permit, self._stopped = root, permit, stopped
        self._gaps: defaultdict[Gap, list[Path]] = defaultdict(list)
        self._passed: list[str] = []
        self._denied = False

    def files(self, folder: Path, glob: str, *bases: Path) -> Iterator[tuple[Path, Kind]]:
        """Those in `folder` that no rule denies. The glob may also start at one of `bases`."""
        excluding = glob.startswith("!")
        wanted = _compiled(glob.removeprefix("!"), folder, *bases)
        for name, kind in survey(folder, self._stopped):
            fits = bool(wanted.fullmatch(name)) != excluding
            if kind in _NOT_ENTERED:
                self.leave_out(Path(name), _NOT_ENTERED[kind])
            elif fits and kind == "folder":
                if glob and not excluding:
                    self.leave_out(Path(name), Gap.FOLDER)
            elif fits:
                if not self._permit.hides(path := Path(name)):
                    yield path, kind
                    continue
                self._denied |= not glob
            self._passed.append(name)

    def leave_out(self, path: Path, gap: Gap) -> None:
        self._gaps[gap].append(path)

    def notes(self, found: bool) -> Iterator[str]:
        for gap in Gap:
            if found and gap in _ROUTINE:
                continue
            if paths := [path for path in self._gaps[gap] if not self._permit.hides(path)]:
                nearest = heapq.nsmallest(MAX_NAMED, paths, lambda path: (len(path.parts), str(path)))
                names = ", ".join(shown(self._root, path) + "/" * os.path.isdir(path) for path in nearest)
                more = f" and {len(paths) - MAX_NAMED} more" * (len(paths) > MAX_NAMED)
                yield f"[{gap.value}: {names}{more}]"
        # Whether the glob fits a denied file plays no part, or globs could spell out its name.
        passed = (Path(name) for name in self._passed if not self._stopped())
        if self._denied or (not found and any(map(self._permit.hides, passed))):
            yield "[A deny rule keeps some files here out of every search.]"


def _compiled(glob: str, *bases: Path) -> re.Pattern[str]:
    """As in ignore files, a glob without a slash holds at any depth."""
    try:
        rooted = (
            reading.removeprefix("./").removeprefix("/") if "/" in reading else f"**/{reading}"
            for reading in globs.readings(glob or "*")
        )
        either = "|".join(map(globs.translate, rooted))
    except ValueError as error:
        raise ToolError(f"The glob is not valid: {error}.", "Correct it.") from None
    starts = "|".join(re.escape(os.path.join(base, "")) for base in bases)
    return re.compile(f"(?:{starts})(?:{either})")
