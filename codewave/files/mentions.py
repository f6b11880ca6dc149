"""Finds the files that a prompt names as `@path`."""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.files.look_alikes import look_alike, skeleton

# Chinese, Japanese, Korean and Thai put no space between a name and the words around it.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PUNCTUATION = "«»\u2010-\u2027\u3001-\u303f\u30fb\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65،؛؟।"
# These two are compiled on first use, since they take milliseconds.
_MENTION = (
    rf"(?<![^\s(\[,;{_UNSPACED}{_PUNCTUATION}])[@＠]"
    r'(?:"([^"\n]{1,1024})"(:\d+(?:[-:]\d+)?)?|((?:\\ |\S){1,1024}))'
)
_END_OF_NAME = rf"[,;)\]'{_PUNCTUATION}]|(?<=[!-.0-~])[{_UNSPACED}]"
_ENDS_TRIED = 12
_HAS_ENDING = lazy_pattern(r"[^@]{1,250}\.[A-Za-z0-9]{1,5}")
# As compilers write a place, perhaps with a column, and as editors and web pages do.
_LINES = lazy_pattern(r"(?::|#L)(\d{1,12})(?:-L?(\d{1,12})|:\d+)?$")
_FROM_PROJECT = "\n\nFiles that the project's prompt mentions:\n"


@dataclass(frozen=True)
class Mention:
    """`lines` are the first and the last. One that is not `typed` came with a project's command or skill."""

    path: Path
    lines: tuple[int, int] | None = None
    typed: bool = True


def may_mention(text: str) -> bool:
    """Told without a look at the disk."""
    return "@" in text or "＠" in text or _FROM_PROJECT in text


def mentioned(text: str, root: Path) -> dict[str, Mention]:
    """By the name that was written. A word that names no file is no mention."""
    own, _, listed = text.partition(_FROM_PROJECT)
    found = dict(_in_prose(own, root))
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
        return _without_signs(mention[0]) if names else mention[0]

    text = re.sub(_MENTION, moved, text)
    if any(mention.typed and name not in own for name, mention in mentioned(text, root).items()):
        text = _without_signs(text)  # The shorter text reads as other mentions.
    return text + _FROM_PROJECT + "\n".join(f"- {name}" for name in listed) if listed else text


def _without_signs(text: str) -> str:
    return text.replace("@", "").replace("＠", "")


def _in_prose(text: str, root: Path) -> Iterator[tuple[str, Mention]]:
    """Where the sentence runs on without a space, the longest start of a word that names a file counts."""
    meant, position = functools.cache(lambda word: _meant(word, root)), 0
    while written := re.compile(_MENTION).search(text, position):
        quoted, lines, bare = written.groups("")
        ends = [
            end.start() for end in itertools.islice(re.compile(_END_OF_NAME).finditer(bare, 1), _ENDS_TRIED)
        ]
        # The next mention may stand in what is left of the word.
        position = written.start(3) + ends[0] if ends else written.end()
        for end in (len(bare), *reversed(ends)):
            if found := meant(quoted + lines or bare[:end].replace("\\ ", " ")):
                position = written.start(3) + end if bare else position
                yield found
                break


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
    if not name or "\0" in name:
        return None
    if os.path.exists(path := root / os.path.expanduser(name)):
        return path
    # Nobody types the narrow space in a screenshot's name, or an accent as a character of its own.
    may_differ = " " in name or not unicodedata.is_normalized("NFD", name)
    twin = look_alike(path) if may_differ and _HAS_ENDING.fullmatch(path.name) else None
    return twin if twin and skeleton(twin.name) == skeleton(path.name) else None
