"""The instructions of the folders that an agent has worked in, beyond those that it started with."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from codewave.base.locations import repository_root
from codewave.errors import FileError
from codewave.files.disk import locate, real, shown
from codewave.project.instructions import MAX_INSTRUCTION_BYTES, Instructions
from codewave.project.places import Guarded, Place
from codewave.records import Record, Reply, ToolResult, UserMessage

_TOUCHING = ("Read", "Edit", "Write")
# What a dependency tells its own contributors is no instruction of the person's.
_FOREIGN = frozenset(("node_modules", "site-packages", ".git"))


class FolderInstructions:
    """A source for one agent's briefing. `root` is where it works."""

    def __init__(self, root: Path, is_guarded: Guarded, warn: Callable[[str], None]) -> None:
        self._root, self._is_guarded, self._warn = root, is_guarded, warn
        self._count = 0
        self._last: Record | None = None
        self._open_calls: dict[str, str] = {}
        self._texts: dict[Path, str] = {}
        self._warned: set[str] = set()

    async def __call__(self, history: Sequence[Record]) -> Mapping[str, str]:
        if self._count and (len(history) < self._count or history[self._count - 1] is not self._last):
            self._count, self._open_calls, self._texts = 0, {}, {}  # It was rewound.
        news, open_calls = history[self._count :], dict(self._open_calls)
        problems: list[str] = []
        if touched := list(dict.fromkeys(_touched(news, open_calls))):
            self._texts = await asyncio.to_thread(self._with_folders_of, touched, problems)
        # Only now, so that a cancel loses no touch.
        self._count, self._open_calls = self._count + len(news), open_calls
        self._last = news[-1] if news else self._last
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                self._warn(problem)
        return {f"instructions for {shown(self._root, folder)}": text for folder, text in self._texts.items()}

    @cached_property
    def _boundary(self) -> Path:
        return repository_root(self._root)

    @cached_property
    def _standing(self) -> set[Path]:
        """What the folders down to the root say or import is in the system prompt."""
        found = Instructions()
        for folder in (self._root, *self._root.parents):
            if folder.is_relative_to(self._boundary):
                found.add_folder(Place(folder, self._boundary, self._is_guarded))
        return set(found.files)

    def _with_folders_of(self, names: Sequence[str], problems: list[str]) -> dict[Path, str]:
        texts = dict(self._texts)
        for folder in dict.fromkeys(folder for name in names for folder in self._folders_above(name)):
            found = Instructions(self._standing)
            found.add_folder(Place(folder, self._boundary, self._is_guarded, guards_all=True))
            used = sum(len(text.encode()) for other, text in texts.items() if other != folder)
            if text := found.text(max(0, MAX_INSTRUCTION_BYTES - used)):
                texts[folder] = f"For the files in {shown(self._root, folder)}/, also follow these.\n\n{text}"
            elif folder in texts:
                texts[folder] = ""  # which withdraws them
            problems += found.problems
        return texts

    def _folders_above(self, name: str) -> Iterator[Path]:
        try:
            path = real(locate(self._root, name))
        except FileError:
            return
        for folder in reversed(path.parents):
            if folder.is_relative_to(self._boundary) and not self._root.is_relative_to(folder):
                if folder.name in _FOREIGN or not os.path.isdir(folder):
                    return
                yield folder


def _touched(records: Sequence[Record], open_calls: dict[str, str]) -> Iterator[str]:
    for record in records:
        if isinstance(record, Reply):
            for call in record.calls:
                if call.name in _TOUCHING and isinstance(name := call.arguments.get("file_path"), str):
                    open_calls[call.id] = name
        elif isinstance(record, ToolResult):
            if (name := open_calls.pop(record.call_id, None)) and record.status == "ok":
                yield name
        elif isinstance(record, UserMessage):
            yield from (path for path, _ in record.seen)
