"""Lists a project's files as its ignore files would have it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

_REPOSITORY_FOLDERS = (".git", ".hg", ".svn", ".jj")


def walk(folder: Path, stopped: Callable[[], bool] = lambda: False) -> Iterator[Path]:
    """Files and links, hidden ones too, in no set order. It enters no linked or unreadable folder."""
    return (path for path in entries(folder, None, stopped) if not os.path.isdir(path))


def entries(
    folder: Path, depth: int | None = None, stopped: Callable[[], bool] = lambda: False
) -> Iterator[Path]:
    """As `walk`, with the folders, `folder` among them."""
    import rignore

    found = rignore.walk(
        folder,
        max_depth=depth,
        ignore_hidden=False,
        # Outside a repository ignore files count too; inside one, those above it do not.
        require_git=any((above / ".git").exists() for above in (folder, *folder.parents)),
        # Not a filter function: that prints to stderr for a name that is not UTF-8.
        overrides=[f"!{name}" for name in _REPOSITORY_FOLDERS],
    )
    while not stopped():
        try:
            path = next(found, None)
            if path is None:
                return
            yield path
        except (OSError, ValueError):
            continue
