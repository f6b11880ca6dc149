"""Folders that are found by convention: a repository's root, and those of other agents."""

import os
from pathlib import Path


def repository_root(project: Path) -> Path:
    """The project itself where there is none. A home folder kept in git is not the project's repository."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    above = (folder for folder in (project, *project.parents) if not home.is_relative_to(folder))
    return next((folder for folder in above if os.path.lexists(folder / ".git")), project)


def down_to(project: Path) -> list[Path]:
    """Each folder from the repository's root to the project."""
    root = repository_root(project)
    return [folder for folder in (*reversed(project.parents), project) if folder.is_relative_to(root)]


def claude_home() -> Path:
    return _absolute(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def codex_home() -> Path:
    return _absolute(os.environ.get("CODEX_HOME") or "~/.codex")


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))
