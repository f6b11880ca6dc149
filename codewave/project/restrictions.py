"""The deny and ask rules that people wrote outside this project's own settings."""

import re
from pathlib import Path
from typing import Literal

from codewave.base.locations import claude_home, down_to
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.project.claude_settings import FILE_NAMES, read_claude_file, rules_in
from codewave.project.layers import PROJECT_FILE, read_settings_file

_KINDS: tuple[Literal["deny", "ask"], ...] = ("deny", "ask")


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
    chain, own = down_to(folders.project)[::-1], claude_home()
    found = []
    for folder in chain[1:]:
        layer = read_settings_file(path := folder / PROJECT_FILE)
        found += [Restriction(kind, rule, folder, path) for kind in _KINDS for rule in layer.get(kind, ())]
    bases = {own: [*chain, own]} | {
        folder / ".claude": [folder] for folder in chain if folder / ".claude" != own
    }
    for folder, starts in bases.items():
        for path in (folder / name for name in FILE_NAMES):
            for kind, rule in _claude_rules(path):
                found += [Restriction(kind, rule, base, path) for base in starts]
    return found


def _claude_rules(path: Path) -> list[tuple[Literal["deny", "ask"], str]]:
    try:
        content = read_claude_file(path)
    except ValueError as error:
        raise UsageError(
            f"The deny and ask rules in {path} cannot be read: {error}.", "Correct or remove the file."
        ) from None
    return [(kind, _at_any_depth(rule)) for kind in _KINDS for rule in rules_in(content, kind)]


def _at_any_depth(rule: str) -> str:
    """There, `secrets/**` denies a folder of that name wherever it is."""
    return re.sub(r"^(Read|Edit|Write)\((?!~|\.+/)([^/*]+/\*\*\))$", r"\1(**/\2", rule)
