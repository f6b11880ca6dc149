"""Finds the files that a prompt names as `@path`."""

import os
import re
from pathlib import Path

from codewave.files.disk import real

_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"\n]{1,1024})"|((?:\\ |\S){1,1024}))')
_LINES = re.compile(r":\d+(?:[-:]\d+)?$")


def mentioned(text: str, root: Path) -> dict[str, Path]:
    """By the name that was written. A word that names no file is no mention."""
    found = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        written = quoted or bare.replace("\\ ", " ")
        trimmed = written.rstrip(".,;:!?)]'\"")
        for name in (written, trimmed, _LINES.sub("", trimmed)):
            if name and "\0" not in name and os.path.exists(path := root / os.path.expanduser(name)):
                found[name] = path
                break
    return found


def confine(text: str, root: Path, typed: str) -> str:
    """Makes a plain path of each mention that leads out of `root`, unless the person `typed` that path."""

    def confined(mention: re.Match[str]) -> str:
        paths = mentioned(mention[0], root).items()
        leaves = any(name not in own and not real(path).is_relative_to(root) for name, path in paths)
        return mention[0].replace("@", "") if leaves else mention[0]

    own = {*typed.split(), *mentioned(typed, root)}
    return _MENTION.sub(confined, text)
