"""Where Markdown definitions are looked for, and how far a link among them may lead."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from codewave.config import Folders
from codewave.errors import UsageError
from codewave.files.disk import real
from codewave.files.secrets import is_secret

MAX_FILES = 500

T = TypeVar("T")
# Whether the permission rules keep a file from the model.
Guarded = Callable[[Path], bool]


@dataclass(frozen=True)
class Place:
    """`boundary` is None for the person's own folder, whose links may lead anywhere."""

    folder: Path
    boundary: Path | None
    is_guarded: Guarded = is_secret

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


def repository_root(project: Path) -> Path:
    """The project itself where there is none. A home folder kept in git is not the project's repository."""
    home = real(Path(os.path.expanduser("~")))
    above = (folder for folder in (project, *project.parents) if not home.is_relative_to(folder))
    return next((folder for folder in above if os.path.lexists(folder / ".git")), project)


def places(folders: Folders, kind: str, *borrowed: str, is_guarded: Guarded = is_secret) -> list[Place]:
    """The later wins. `borrowed` are the project folders in which other agents keep the same kind."""
    own, root = Place(folders.settings / kind, None), repository_root(folders.project)
    in_project = [Place(folders.project / name / kind, root, is_guarded) for name in (*borrowed, ".codewave")]
    return [own, *(place for place in in_project if place.folder != own.folder)]
