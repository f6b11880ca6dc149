"""Finds a file by a few letters of its path."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.prompt.files import MAX_FILES, best_matches, list_files
from codewave.tui.text import shortened

MAX_MATCHES = 50
_FILE_NAME = re.compile(r"[./][^./]+$")


def split_line_number(text: str) -> tuple[str, int | None]:
    """`a.py:3` and `a.py:3:14` both give line 3."""
    match = re.fullmatch(r"(.*?):(\d{1,9})?(?::\d*)?", text)
    return (match[1], int(match[2]) if match[2] else None) if match else (text, None)


class Finder(Picker):
    """Answers with a path, which may name no file yet. `line` is the number typed after it."""

    def __init__(self, root: Path, query: str = "", first: Sequence[str] = ()) -> None:
        super().__init__("Open a file", (), query=query)
        self._root, self._first = root, first
        self._paths: list[str] | None = None
        self._searching = asyncio.Lock()

    @property
    def line(self) -> int | None:
        return split_line_number(self._search.value.strip())[1]

    async def narrow_soon(self) -> None:
        self.run_worker(self.narrow())

    async def narrow(self) -> None:
        """One search runs at a time, and the letters typed meanwhile cost only one more."""
        async with self._searching:
            if self._paths is None:
                self.say("Listing the files…")
                self._paths = await asyncio.to_thread(list_files, self._root)
            if (typed := self._search.value) != self._listed_for:
                picks = await asyncio.to_thread(self._find, self._paths, split_line_number(typed.strip())[0])
                self._listed_for = typed
                if self.is_current:
                    self.offer(picks)
                    self.frame.border_title = self._title + _left_out(self._paths, picks)

    def _find(self, paths: list[str], query: str) -> list[Pick]:
        found = best_matches(paths, query.replace(" ", ""), MAX_MATCHES)
        whole, new = self._root / os.path.expanduser(query), []
        if not query:
            found = [*self._first, *found]
        elif os.path.isfile(whole):  # It may be ignored, or outside.
            found.insert(0, query)
        # In a large project nearly any name matches something.
        elif not os.path.lexists(whole) and query not in found and (not found or _FILE_NAME.search(query)):
            new = [Pick(query, query, "new file")]
        return [*(Pick(path, path) for path in dict.fromkeys(found)), *new]

    def fitted(self, title: str, room: int) -> str:
        return shortened(title, room)


def _left_out(paths: Sequence[str], picks: Sequence[Pick]) -> str:
    if len(paths) >= MAX_FILES:
        return f" · only the first {MAX_FILES:,} files are searched"
    return f" · the best {MAX_MATCHES} matches" * (len(picks) >= MAX_MATCHES)
