"""A review's comments and its commit message, which are stored until they are used."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path

from codewave.base.markdown import fenced
from codewave.config import Folders
from codewave.errors import FileError
from codewave.files.disk import shown
from codewave.project.saving import read_record, update_record
from codewave.records import Stored
from codewave.tui.chat.diffs import COMMENT, DiffLine
from codewave.tui.text import one_line

_MAX_QUOTED_LINES = 40


class Comment(Stored):
    """It stands under the line `last`, whose text is `under`. Removed lines are counted in the old file."""

    path: str
    first: int
    last: int
    is_removed: bool
    code: str
    under: str
    text: str = ""

    @classmethod
    def on(cls, name: str, lines: Sequence[DiffLine]) -> "Comment":
        new = [line for line in lines if line.new]
        numbers = [line.new or line.old for line in new or lines if line.new or line.old] or [0]
        code = "\n".join(line.mark + line.text for line in lines[:_MAX_QUOTED_LINES])
        under = (new or lines)[-1].text
        return cls(path=name, first=numbers[0], last=numbers[-1], is_removed=not new, code=code, under=under)

    @property
    def place(self) -> str:
        lines = f"{self.first}-{self.last}" if self.last > self.first else self.first
        return f"{self.path}:{lines}{' (removed)' * self.is_removed}"


class ReviewNotes:
    def __init__(self, root: Path) -> None:
        self.comments: list[Comment] = []
        self.message = ""
        self._root, self._storing = root, asyncio.Lock()

    async def load(self) -> None:
        with contextlib.suppress(FileError, ValueError, TypeError):
            stored = await asyncio.to_thread(lambda: read_record(self._file()))
            self.message = str(stored.get("message", ""))
            self.comments = list(map(Comment.model_validate, stored.get("comments", ())))

    async def store(self) -> None:
        async with self._storing:
            entries = {"comments": [each.model_dump() for each in self.comments], "message": self.message}
            await asyncio.to_thread(lambda: update_record(self._file(), dict(entries)))

    def among(self, path: Path, lines: Sequence[DiffLine]) -> tuple[list[DiffLine], dict[int, Comment]]:
        """The lines with the file's comments in them, and the comment behind each, by the line's id.

        A comment follows its line when that moves. If the line is gone, it stands at the top.
        """
        placed, behind = list(lines), {}
        for comment in (each for each in self.comments if each.path == shown(self._root, path)):
            alike = [
                (abs((line.new or line.old) - comment.last), place)
                for place, line in enumerate(placed)
                if line.text == comment.under and line.mark in ("-" if comment.is_removed else "+ ")
            ]
            place = min(alike)[1] + 1 if alike else 0
            words = comment.text if alike else f"{comment.place}: {comment.text}"
            placed.insert(
                place,
                line := DiffLine(COMMENT, one_line(words), hunk=placed[place - 1].hunk if place else -1),
            )
            behind[id(line)] = comment
        return placed, behind

    def as_prompt(self) -> tuple[str, str]:
        """The person's words, and the code apart, so that an `@` in it attaches nothing."""
        numbered = list(enumerate(self.comments, 1))
        words = "\n".join(f"{n}. {each.place}: {each.text}" for n, each in numbered)
        code = "\n".join(f"{n}. {each.place}\n{fenced(each.code)}" for n, each in numbered)
        return f"Address my review comments:\n{words}", f"[The code of each comment, as a diff]\n{code}"

    def _file(self) -> Path:
        folders = Folders.of(self._root)
        return folders.state / "reviews" / f"{folders.sessions.name}.json"
