"""The deny and ask rules that people wrote outside this project's own settings."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from codewave.config import Folders, read_definition, read_settings_file
from codewave.errors import UsageError
from codewave.project.places import repository_root

_KINDS: tuple[Literal["deny", "ask"], ...] = ("deny", "ask")
_OUR_NAMES = {
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "NotebookRead": "Read",
    "LS": "Glob",
    "Task": "Agent",
}
# There is nothing here that a rule for one of these could stop.
_NOT_HERE = ("WebSearch", "PowerShell")


@dataclass(frozen=True)
class Restriction:
    """A relative path in `rule` starts at `base`."""

    kind: Literal["deny", "ask"]
    rule: str
    base: Path
    source: Path


def load_restrictions(folders: Folders) -> list[Restriction]:
    """From the repository's root down to the project, and from Claude Code's settings.

    They only tighten, so they need no trust. A file that cannot be read may hold a deny, so it raises.
    """
    project, root = folders.project, repository_root(folders.project)
    chain = [folder for folder in (project, *project.parents) if folder.is_relative_to(root)]
    found = []
    for folder in chain[1:]:
        layer = read_settings_file(path := folder / ".codewave" / "config.toml")
        found += [Restriction(kind, rule, folder, path) for kind in _KINDS for rule in layer.get(kind, ())]
    own = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))
    bases = {own: [*chain, own]} | {
        folder / ".claude": [folder] for folder in chain if folder / ".claude" != own
    }
    for folder, starts in bases.items():
        for path in (folder / "settings.json", folder / "settings.local.json"):
            for kind, rule in _claude_rules(path):
                found += [Restriction(kind, rule, base, path) for base in starts]
    return found


def _claude_rules(path: Path) -> Iterator[tuple[Literal["deny", "ask"], str]]:
    try:
        text = read_definition(path).strip() if os.path.lexists(path) else ""
        if not text:
            return
        permissions = _parsed(text).get("permissions") or {}
        lists = {kind: permissions.get(kind) or [] for kind in _KINDS}
    except (ValueError, RecursionError, AttributeError) as error:
        cause = error if isinstance(error, ValueError) else "it is not in the usual form"
        raise UsageError(
            f"The deny and ask rules in {path} cannot be read: {cause}.", "Correct or remove the file."
        ) from None
    for kind, rules in lists.items():
        for rule in rules if isinstance(rules, list) else [rules]:
            if str(rule).partition("(")[0] not in _NOT_HERE:
                yield kind, _in_our_words(str(rule))


def _parsed(text: str) -> Any:
    import pyjson5  # People leave comments and last commas in these files.

    try:
        return pyjson5.decode(text)
    except pyjson5.Json5Exception as error:
        raise ValueError(error.message) from None


def _in_our_words(rule: str) -> str:
    tool, bracket, pattern = rule.strip().partition("(")
    if tool.startswith("Notebook") and not bracket:
        bracket, pattern = "(", "*.ipynb)"
    tool = _OUR_NAMES.get(tool, tool)
    if tool in ("Read", "Edit", "Write") and re.fullmatch(r"(?!~|\.+/)[^/*]+/\*\*\)", pattern):
        pattern = f"**/{pattern}"  # There, `secrets/**` denies a folder of that name at any depth.
    return f"{tool}{bracket}{pattern}"
