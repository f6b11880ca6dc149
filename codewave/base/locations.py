"""Folders that are found by convention: a repository's root, and those of other agents."""

import functools
import itertools
import os
from pathlib import Path


def home() -> Path:
    return _resolved(os.path.expanduser("~"))


def repository_root(project: Path) -> Path:
    """The project itself where there is none. A home folder kept in git is not the project's repository."""
    own = home().parts
    folders = itertools.chain([project], project.parents)
    above = (folder for folder in folders if own[: len(folder.parts)] != folder.parts)
    return next((folder for folder in above if os.path.lexists(f"{folder}/.git")), project)


def down_to(project: Path) -> list[Path]:
    """Each folder from the repository's root to the project."""
    depth = len(project.parts) - len(repository_root(project).parts)
    return [*reversed(project.parents[:depth]), project]


def claude_home() -> Path:
    return _absolute(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def codex_home() -> Path:
    return _absolute(os.environ.get("CODEX_HOME") or "~/.codex")


@functools.lru_cache(maxsize=1)
def _resolved(name: str) -> Path:
    return Path(os.path.realpath(name))


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))
