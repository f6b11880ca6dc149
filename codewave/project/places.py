"""Where Markdown definitions are looked for, and how far a link among them may lead."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from codewave.base.locations import down_to
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.files.disk import real
from codewave.files.secrets import is_secret

MAX_FILES = 500
MARKDOWN_BELOW = ["*.md", "*/*.md", "*/*/*.md"]

T = TypeVar("T")
# Whether the permission rules keep a file from the model.
Guarded = Callable[[Path], bool]


@dataclass(frozen=True)
class Place:
    """`boundary` is None for the person's own folder, whose links may lead anywhere.

    Where it `guards_all`, the rules hold for its own files too, and not only for where a link leads.
    """

    folder: Path
    boundary: Path | None
    is_guarded: Guarded = is_secret
    guards_all: bool = False

    def check(self, path: Path) -> None:
        """A clone could otherwise have any file of the person's, or its own `.env`, sent to the model."""
        if self.boundary is None:
            return
        target = real(path)
        if not target.is_relative_to(self.boundary):
            raise UsageError(f"Ignored {path}, a link that leads out of the project.", "Copy it in instead.")
        if path.suffix == ".md" and target.suffix.lower() not in (".md", ".markdown", ".mdc"):
            raise UsageError(f"Ignored {path}, a link to a file that is not Markdown.", "Copy it instead.")
        if target != path and self.is_guarded(target):
            raise UsageError(f"Ignored {path}, a link to a secret or denied file.", "Copy it instead.")
        if self.guards_all and self.is_guarded(path):
            raise UsageError(f"Ignored {path}, which a rule keeps from the model.", "See /permissions.")

    def load(self, patterns: list[str], read: Callable[[Path], T], problems: list[str]) -> Iterator[T]:
        """What `read` makes of each matching file. A file that is wrong becomes a problem."""
        for path in self._files(patterns, problems):
            try:
                self.check(path)
                yield read(path)
            except UsageError as error:
                problems.append(str(error))

    def _files(self, patterns: list[str], problems: list[str]) -> list[Path]:
        if not os.path.isdir(self.folder):
            return []
        # An editor's lock files and macOS's `._` files match too.
        found = (p for pattern in patterns for p in self.folder.glob(pattern) if not p.name.startswith("."))
        try:
            self.check(self.folder)
            os.scandir(self.folder).close()  # `glob` takes a folder that it cannot read for an empty one.
            paths = sorted(islice(found, MAX_FILES + 1))
        except UsageError as error:
            problems.append(str(error))
            return []
        except OSError as error:
            problems.append(f"Cannot list {self.folder}: {error.strerror}. Check its permissions.")
            return []
        if len(paths) > MAX_FILES:
            problems.append(f"{self.folder} has more than {MAX_FILES} definitions. The rest are ignored.")
        return paths[:MAX_FILES]


def places(
    folders: Folders,
    kind: str,
    *borrowed: str,
    personal: Sequence[Path] = (),
    is_guarded: Guarded = is_secret,
) -> list[Place]:
    """The later wins. Other agents keep the same kind in the project's `borrowed` and in `personal`."""
    own, chain = [folder / kind for folder in (*personal, folders.settings)], down_to(folders.project)
    in_project = [folder / name / kind for folder in chain for name in (*borrowed, ".codewave")]
    return [
        *(Place(folder, None) for folder in dict.fromkeys(own)),
        *(Place(folder, chain[0], is_guarded) for folder in in_project if folder not in own),
    ]


def replaced(earlier: Path | None, later: Path | None) -> list[str]:
    """A note on a file that gives way to another of the same name."""
    differ = earlier and later and real(earlier) != real(later)
    return [f"{earlier}: {later} takes its place."] if differ else []
