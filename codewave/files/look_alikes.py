"""Text and file names that look the same and are not."""

import difflib
import os
import unicodedata
from collections.abc import Callable
from pathlib import Path

from codewave.files.text import printable

_SHOWN_CHARACTERS = 30
_NAMED = 3
# What NFKC leaves apart: quotes, dashes, and the Cyrillic and Greek letters that are drawn as Latin ones.
_ALIKE = str.maketrans(
    "‘’ʼ′“”„‐‑‒–—−аеорсухіАВЕКМНОРСТХοΑΒΕΚΜΝΟΡΤΧ",
    "''''\"\"\"------aeopcyxiABEKMHOPCTXoABEKMNOPTX",
    "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff",
)


def skeleton(text: str) -> str:
    """The same for texts that a reader could not tell apart."""
    return " ".join(
        (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_ALIKE)).split()
    )


def first_difference(real: str, given: str, whose: str) -> str:
    """As in "it has '1' where old_string has '0'". Keep both short."""
    for kind, start, end, given_start, given_end in difflib.SequenceMatcher(
        None, real, given, False
    ).get_opcodes():
        if kind != "equal":
            after = f", after {real[max(0, start - _SHOWN_CHARACTERS) : start]!r}" * bool(start)
            found, wanted = _spelled(real[start:end]), _spelled(given[given_start:given_end])
            return printable(f"it has {found} where {whose} has {wanted}{after}")
    return ""


def look_alike(path: Path) -> Path | None:
    """For a path that leads nowhere: one that looks the same but for case, and exists. Blocks."""
    if os.path.lexists(path):
        return None
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        if not os.path.lexists(found / part):
            wanted = skeleton(part).casefold()
            try:
                part = min(name for name in os.listdir(found) if skeleton(name).casefold() == wanted)
            except (OSError, ValueError):
                return None
        found /= part
    return found


def tell_of_look_alike(path: Path, hides: Callable[[Path], bool]) -> str:
    """A sentence, or nothing. Blocks."""
    if not (twin := look_alike(path)) or hides(twin):
        return ""
    real, given = next(pair for pair in zip(twin.parts, path.parts, strict=True) if pair[0] != pair[1])
    return f"There is {printable(str(twin))}: {first_difference(real, given[:300], 'your path')}."


def _spelled(text: str) -> str:
    if not text:
        return "nothing"
    odd = list(dict.fromkeys(character for character in text if not character.isascii()))
    names = ", ".join(
        f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip() for character in odd
    )
    shown = repr(text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS))
    return f"{shown} ({names})" if 0 < len(odd) <= _NAMED else shown
