"""Takes a unified diff apart."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.protocol.review import FileDiff, Hunk

MAX_SHOWN_CHARACTERS = 400_000
MAX_STORED_CHARACTERS = 100_000
LEFT_OUT = lazy_pattern(r"\n(\[The rest is left out: ([\d,]+) added and ([\d,]+) removed lines\.\])\n\Z")
HUNK_HEADER = lazy_pattern(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")


@dataclass(frozen=True)
class Piece:
    """One hunk. `exact` has the file's own bytes, as `os.fsdecode` gives them."""

    text: str
    exact: str = ""
    is_staged: bool = False

    @property
    def id(self) -> str:
        return hashlib.sha256(os.fsencode(f"{self.is_staged}{self.exact or self.text}")).hexdigest()[:16]

    @property
    def old(self) -> slice:
        """Its lines in the old file."""
        return self._lines(1)

    @property
    def new(self) -> slice:
        return self._lines(3)

    @property
    def effect(self) -> tuple[Counter[str], Counter[str]]:
        """The lines that it adds and removes, however they are aligned."""
        lines = self.text.replace("\r\n", "\n").split("\n")
        added, removed = (Counter(line[1:] for line in lines if line[:1] == mark) for mark in "+-")
        return added - removed, removed - added

    def alone(self, *, reverse: bool, shift: int = 0) -> str:
        """For `git apply`, which would look for its place as if the hunks before it were applied too."""
        old, new = self.old, self.new
        sizes, start = (old.stop - old.start, new.stop - new.start), (new if reverse else old).start + shift
        ranges = [f"{start + bool(size)},{size}" for size in sizes]
        return "@@ -{} +{} @@\n".format(*ranges) + self.exact.partition("\n")[2]

    def _lines(self, group: int) -> slice:
        header = HUNK_HEADER.match(self.text)
        assert header
        count = int(header[group + 1] or 1)
        return slice(start := int(header[group]) - bool(count), start + count)


def hunk_texts(diff: str) -> list[str]:
    return re.findall(r"(?m)^@@ .*\n(?:[-+ \\].*\n|\n)*", diff)


def counts_of(diff: str) -> tuple[int, int]:
    body = "".join(hunk_texts(diff))
    rest = LEFT_OUT.search(diff)
    added, removed = (int(rest[group].replace(",", "")) if rest else 0 for group in (2, 3))
    return body.count("\n+") + added, body.count("\n-") + removed


def abridged(diff: str) -> str:
    """The first whole lines of one file's diff, and a last line that counts the rest."""
    if len(diff) <= MAX_STORED_CHARACTERS:
        return diff
    end = diff.rfind("\n", 0, MAX_STORED_CHARACTERS) + 1
    kept = diff[:end]
    # Without some of what takes their place, replaced lines would seem to be deleted.
    if diff.startswith("-", end) and (following := re.compile(r"\n[+ @]").search(diff, end)):
        start = following.start() + 1
        room = diff[start : start + MAX_STORED_CHARACTERS]
        kept += "".join(re.findall(r"\A(?:\+.*\n)+", room))
    added, removed = (diff.count(mark) - kept.count(mark) for mark in ("\n+", "\n-"))
    return f"{kept}[The rest is left out: {added:,} added and {removed:,} removed lines.]\n"


def touch(one: slice, other: slice) -> bool:
    return bool(one.start <= other.stop and other.start <= one.stop)


def on_disk(piece: Piece, unstaged: Iterable[Piece]) -> slice:
    """Where a hunk's lines are in the file itself. A staged one counts the index's."""
    above = [each for each in unstaged if piece.is_staged and each.old.start < piece.new.start]
    shift = above[-1].new.stop - above[-1].old.stop if above else 0
    return slice(piece.new.start + shift, piece.new.stop + shift)


def twin_of(piece: Piece, others: Iterable[Piece], unstaged: Sequence[Piece]) -> Piece | None:
    """The hunk of another comparison that makes the same change in the same place."""
    effect, place = piece.effect, on_disk(piece, unstaged)
    return next(
        (each for each in others if each.effect == effect and touch(place, on_disk(each, unstaged))), None
    )


def for_showing(pieces: Iterable[Piece], remarks: Iterable[str]) -> FileDiff:
    hunks, room, remarks = [], MAX_SHOWN_CHARACTERS, list(remarks)
    for piece in pieces:
        hunks.append(Hunk(piece.id, piece.text[:room], piece.is_staged))
        if (room := room - len(piece.text)) < 0:
            remarks.append(f"The diff goes on beyond the {MAX_SHOWN_CHARACTERS:,} characters that show.")
            break
    return FileDiff(tuple(hunks), tuple(remarks or ["No line differs."] * (not hunks)))
