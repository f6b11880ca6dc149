"""Finds the files that a prompt names as `@path`."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"\n]{1,1024})"(:\d+(?:[-:]\d+)?)?|((?:\\ |\S){1,1024}))')
# As compilers write a place, perhaps with a column, and as editors and web pages do.
_LINES = re.compile(r"(?::|#L)(\d{1,12})(?:-L?(\d{1,12})|:\d+)?$")
_FROM_PROJECT = "\n\nFiles that the project's prompt mentions:\n"


@dataclass(frozen=True)
class Mention:
    """`lines` are the first and the last. One that is not `typed` came with a project's command or skill."""

    path: Path
    lines: tuple[int, int] | None = None
    typed: bool = True


def may_mention(text: str) -> bool:
    """Told without a look at the disk."""
    return "@" in text or _FROM_PROJECT in text


def mentioned(text: str, root: Path) -> dict[str, Mention]:
    """By the name that was written. A word that names no file is no mention."""
    own, _, listed = text.partition(_FROM_PROJECT)
    found = dict(filter(None, (_meant(word, root) for word in dict.fromkeys(_written(own)))))
    for line in listed.split("\n"):
        if meant := _meant(line.removeprefix("- "), root):
            found.setdefault(meant[0], replace(meant[1], typed=False))
    return found


def set_apart(text: str, root: Path, typed: str) -> str:
    """Lists at the end the mentions that the person has not `typed`, so that they never pass for their own.

    They lose their `@`, by which an outside agent would attach them too.
    """
    own = {*typed.split(), *mentioned(typed, root)}
    listed: dict[str, None] = {}

    def moved(mention: re.Match[str]) -> str:
        names = [name for name in mentioned(mention[0], root) if name not in own]
        listed.update(dict.fromkeys(names))
        # What remains of `@@a` or `@(@a` would be a mention again.
        return mention[0].replace("@", "") if names else mention[0]

    text = _MENTION.sub(moved, text)
    if any(mention.typed and name not in own for name, mention in mentioned(text, root).items()):
        text = text.replace("@", "")  # The shorter text reads as other mentions.
    return text + _FROM_PROJECT + "\n".join(f"- {name}" for name in listed) if listed else text


def _written(text: str) -> list[str]:
    return [quoted + lines or bare.replace("\\ ", " ") for quoted, lines, bare in _MENTION.findall(text)]


def _meant(written: str, root: Path) -> tuple[str, Mention] | None:
    trimmed = written.rstrip(".,;:!?)]'\"")
    for name in (written, trimmed):
        if path := _existing(name, root):
            return name, Mention(path)
    if (place := _LINES.search(trimmed)) and (path := _existing(trimmed[: place.start()], root)):
        first, last = sorted((int(place[1]), int(place[2] or place[1])))
        return trimmed, Mention(path, (first, last))
    return None


def _existing(name: str, root: Path) -> Path | None:
    if name and "\0" not in name and os.path.exists(path := root / os.path.expanduser(name)):
        return path
    return None
