"""Which names a snapshot leaves out. Every call blocks."""

import os
from pathlib import Path

from codewave.base.placeholders import is_placeholder
from codewave.files.git import ask_git
from codewave.files.snapshot_store import NoSnapshot, start_git

_REBUILT = ("/node_modules", "/__pycache__", "/.venv")


class Ignoring:
    """Paths are absolute. A `top` is a repository's folder, whose rules end at the next one's.

    `spare` is a repository that stands in where there is none.
    """

    def __init__(self, root: Path, spare: Path) -> None:
        self._spare = spare
        self._tracked: dict[str, set[str]] = {}
        marks = (folder / ".git" for folder in (root, *root.parents))
        top = str(next((m.parent for m in marks if os.path.lexists(m) and not is_placeholder(m)), root))
        self.top = str(root) if top != str(root) and self.among(top, [str(root)]) else top

    def among(self, top: str, paths: list[str]) -> set[str]:
        ignored = self._matching(top, paths) | {path for path in paths if path.endswith(_REBUILT)}
        return ignored and ignored - self._tracked_in(top)

    def _matching(self, top: str, paths: list[str]) -> set[str]:
        # The dot keeps a leading colon from being read as magic.
        top = top.rstrip("/")
        given = os.fsencode("".join(f".{path[len(top) :]}\0" for path in paths))
        for repository in filter(os.path.lexists, (f"{top}/.git", str(self._spare))):
            command = (
                "--git-dir",
                repository,
                "--work-tree=.",
                "check-ignore",
                "--no-index",
                "--stdin",
                "-z",
            )
            with start_git(*command, folder=Path(top or "/"), own_settings=False) as git:
                answer = git.communicate(given)[0]
            if git.returncode in (0, 1):
                return {top + name[1:] for name in os.fsdecode(answer).split("\0")[:-1]}
        raise NoSnapshot("git cannot tell which files are ignored")

    def _tracked_in(self, top: str) -> set[str]:
        """What is committed though a rule matches it, and the folders on the way there."""
        if top not in self._tracked:
            rules = ("--exclude-standard", *(f"--exclude={name[1:]}" for name in _REBUILT))
            names = ask_git(Path(top), "ls-files", "--cached", "--ignored", "-z", *rules).split("\0")[:-1]
            self._tracked[top] = {
                os.path.join(top, part) for name in names for part in (name, *map(str, Path(name).parents))
            }
        return self._tracked[top]
