"""Finds a project's files by a few letters of their path. Both functions are for a thread."""

import heapq
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from codewave.files.git import ask_git
from codewave.files.walk import walk

MAX_FILES = 200_000


def list_files(project: Path) -> list[str]:
    """The relative paths of the files that no ignore file names."""
    if (paths := _from_git(project)) is not None:
        return paths[:MAX_FILES]
    prefix = len(str(project).rstrip("/")) + 1
    return [str(path)[prefix:] for path in itertools.islice(walk(project), MAX_FILES)]


def _from_git(project: Path) -> list[str] | None:
    """Ten times as quick as a walk, but git enters no inner repository and reads no `.ignore`."""
    listed = ask_git(project, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if not listed or any(sign in listed for sign in ("/\0", ".gitmodules\0", ".ignore\0")):
        return None
    gone = set(ask_git(project, "ls-files", "-z", "--deleted").split("\0"))
    return [path for path in dict.fromkeys(listed.split("\0")) if path not in gone]


def best_matches(paths: Sequence[str], query: str, limit: int) -> list[str]:
    """Paths that hold the query's letters in order. Whole runs of them, and short paths, come first."""
    query = query.lower()
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)))

    def rank(path: str) -> tuple[bool, bool, bool, bool, int, str]:
        lower = path.lower()
        name = lower.rpartition("/")[2]
        return (
            lower != query,
            not name.startswith(query),
            query not in name,
            query not in lower,
            len(path),
            path,
        )

    return heapq.nsmallest(limit, (path for path in paths if in_order.match(path.lower())), rank)
