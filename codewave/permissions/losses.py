"""Commands that plainly destroy what no snapshot holds. It serves questions only, and allows nothing."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.files.disk import real, shown
from codewave.files.git import ask_git
from codewave.permissions.git_reading import moved
from codewave.permissions.wrappers import Words

# The next run makes these again, and nearly every folder of a Python project has one.
_CACHE = lazy_pattern(r"(?:\A|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache)(?:/|\Z)|\.pyc\Z")


def loss(words: Words, folder: Path, open_folders: Sequence[Path]) -> str:
    """A sentence on what would be lost, or nothing. The first open folder is the project."""
    program, project = os.path.basename(words[0].text), open_folders[0]
    if program not in ("git", "rm"):
        return ""
    arguments = [value for word in words[1:] for value in word.expand(folder) or () if "\0" not in value]
    if program == "git":
        verb, *rest = moved(arguments, folder)[0] or [""]
        letters = "".join(option for option in rest if re.fullmatch(r"-[a-zA-Z]+", option))
        is_real = verb == "clean" and "n" not in letters and "--dry-run" not in rest
        return "It deletes ignored files, which no rewind brings back." * (is_real and "x" in letters.lower())
    named = (folder / os.path.expanduser(name) for name in arguments if name and name[0] != "-")
    targets = [
        Path(os.path.normpath(real(path.parent) / path.name)) for path in named if os.path.lexists(path)
    ]
    lost = [t for t in targets if not t.is_relative_to(project) and any(map(t.is_relative_to, open_folders))]
    inside = [project if project.is_relative_to(t) else t for t in targets]
    lost += _ignored([target for target in inside if target.is_relative_to(project)], project)
    return f"It deletes {shown(project, lost[0])}, which no rewind brings back." if lost else ""


def _ignored(targets: Sequence[Path], project: Path) -> list[Path]:
    if not targets:
        return []
    # With paths, git would not list what lies below an ignored folder.
    names = ask_git(project, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = {project / name for name in names.split("\0") if name and not _CACHE.search(name)}
    wanted = set(targets)
    within = [target for target in targets if not ignored.isdisjoint((target, *target.parents))]
    below = sorted(path for path in ignored if not wanted.isdisjoint(path.parents))
    return [path for path in (*within, *below) if not _CACHE.search(str(path.relative_to(project)))]
