"""A checkout's branch and status in a few lines."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from codewave.files.git import NoAnswer, run_git, work_tree
from codewave.files.text import printable

MAX_LISTED = 30


def git_summary(folder: Path, hides: Callable[[Path], bool]) -> str:
    """Blocks. Empty outside a repository, and where git gives no answer."""
    try:
        if (top := work_tree(folder)) is None:
            return ""
        status = run_git(folder, "status", "--porcelain", "--branch", "--no-renames", "-unormal", "-z")
    except NoAnswer:
        return ""
    branch, *entries = status.removesuffix("\0").split("\0")
    lines = [
        f"{entry[:3]}{_on_one_line(os.path.relpath(top / entry[3:], folder))}{'/' * entry.endswith('/')}"
        for entry in entries[:MAX_LISTED]
        if not hides(top / entry[3:])
    ]
    lines += [f"[{len(entries) - len(lines):,} more]"] * (len(entries) > len(lines))
    return printable("\n".join([f"Branch: {branch[3:]}", *(lines or ["Nothing is uncommitted."])]))


def _on_one_line(name: str) -> str:
    return name if name.isprintable() else json.dumps(name)
