"""The standing instructions: the person's own, then the repository's from its root down."""

import os
from collections.abc import Collection, Sequence
from dataclasses import field
from pathlib import Path

from codewave.base.locations import claude_home, codex_home, down_to
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.errors import CodeWaveError, UsageError
from codewave.files.disk import open_regular, real
from codewave.files.secrets import is_secret
from codewave.files.text import TextFile, printable
from codewave.project.imports import imports_in
from codewave.project.places import Guarded, Place

MAX_INSTRUCTION_BYTES = 100_000
MAX_IMPORTS = 100
MAX_IMPORT_DEPTH = 5

_OVERRIDE, _LOCAL = "AGENTS.override.md", "CLAUDE.local.md"
_OF_CODEX = (_OVERRIDE, "AGENTS.md")
_NAMES = (*_OF_CODEX, "CLAUDE.md", ".claude/CLAUDE.md")
_PREFACE = "Follow these standing instructions. Where they disagree, the later wins."


@dataclass(frozen=True)
class InstructionFile:
    path: Path
    text: str
    size: int
    importer: Path | None


@dataclass
class Instructions:
    """Gathers files, each once. Those `known` by their real paths are with the model already.

    `problems` are warned of, and `notes` on what is not used are for those who ask. Every call blocks.
    """

    known: Collection[Path] = ()
    files: dict[Path, InstructionFile] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _imports: int = 0

    def add_folder(self, place: Place, names: Sequence[str] = _NAMES) -> None:
        """The first of `names` counts, and so does one that imports it and may add to it."""
        present = [path for name in names if _counts(path := place.folder / name)]
        for path in present:
            if path == present[0] or _builds_on(place, path, present[0]):
                self._add(place, path)
            elif real(path) not in self.files:
                self.notes.append(f"{path}: {present[0].name} takes its place. Add @{present[0].name} to it.")
        if os.path.lexists(local := place.folder / _LOCAL):
            self._add(place, local)

    def text(self, room: int = MAX_INSTRUCTION_BYTES) -> str:
        sections = {}
        # People keep copies of one file for several agents.
        files = list({file.text: file for file in self.files.values() if file.text}.values())
        # The smallest first, so that one huge file cannot push the others out.
        for count, file in enumerate(sorted(files, key=lambda file: file.size)):
            text, share = file.text, room // (len(files) - count)
            room -= min(share, file.size)
            if file.size > share:
                self.problems.append(
                    f"Only the start of {file.path} is used: instructions may total 100 kB. Shorten it."
                )
                text = f"{text[: len(text) * share // file.size]}\n[The rest of this file is left out.]"
            sections[file.path] = f"Instructions from {printable(str(file.path))}:\n\n{text}"
        return "\n\n".join(sections[file.path] for file in files)

    def _add(self, place: Place, path: Path, importers: tuple[Path, ...] = ()) -> None:
        if (target := real(path)) in self.files or target in self.known:
            return
        try:
            if importers:
                self._admit(place, path, importers)
            else:
                place.check(path)
            text, size = _read(path)
        except CodeWaveError as error:
            self.problems += [str(error)] * (str(error) not in self.problems)
            return
        self.files[target] = InstructionFile(path, text, size, importers[-1] if importers else None)
        # In code, `@name` is a decorator or an annotation.
        if path.suffix.lower() in ("", ".md", ".markdown", ".mdc", ".txt"):
            for imported in imports_in(text, path, self.notes):
                self._add(place, imported, (*importers, path))

    def _admit(self, place: Place, path: Path, importers: Sequence[Path]) -> None:
        target, refusal = real(path), f"Did not import {path} into {importers[-1]}"
        if self._imports >= MAX_IMPORTS:
            raise UsageError(f"Instructions may import {MAX_IMPORTS} files.", "The rest are left out.")
        self._imports += 1
        if place.boundary and not target.is_relative_to(place.boundary):
            raise UsageError(
                f"{refusal}: it is out of the project.", "Import it in your own AGENTS.md instead."
            )
        if any(is_secret(name) or place.is_guarded(name) for name in {path, target}):
            raise UsageError(f"{refusal}: it is a secret or denied file.", "Remove the @.")
        if len(importers) > MAX_IMPORT_DEPTH:
            raise UsageError(f"{refusal}: imports may be {MAX_IMPORT_DEPTH} deep.", "Import it higher up.")


def standing_instructions(folders: Folders, is_guarded: Guarded = is_secret) -> Instructions:
    found, chain = Instructions(), down_to(folders.project)
    own = {codex_home(): _OF_CODEX, claude_home(): ("CLAUDE.md",), folders.settings: _NAMES}
    for folder, names in own.items():
        found.add_folder(Place(folder, None, is_guarded), names)
    for folder in chain:
        found.add_folder(Place(folder, chain[0], is_guarded))
    return found


def load_instructions(folders: Folders, is_guarded: Guarded = is_secret) -> tuple[str, list[str]]:
    """Text for the system prompt, empty where there is none, and what was left out of it."""
    found = standing_instructions(folders, is_guarded)
    text = found.text()
    return text and f"{_PREFACE}\n\n{text}", found.problems


def _counts(path: Path) -> bool:
    if path.name == _OVERRIDE:  # As in Codex, an empty one overrides nothing.
        return os.path.isfile(path) and os.path.getsize(path) > 0
    return os.path.lexists(path)


def _builds_on(place: Place, path: Path, first: Path) -> bool:
    try:
        place.check(path)
        return real(first) in map(real, imports_in(_read(path)[0], path, []))
    except CodeWaveError:
        return False


def _read(path: Path) -> tuple[str, int]:
    with open_regular(path) as file:
        # Well past the limit and to a line's end: half a character would hide the encoding.
        data = file.read(2 * MAX_INSTRUCTION_BYTES) + file.readline(MAX_INSTRUCTION_BYTES)
    try:
        text = printable(TextFile.decode(data, path).text)
    except CodeWaveError as error:
        raise UsageError(error.cause, "Save it as UTF-8 text.") from None
    return "\n".join(text.splitlines()).strip(), len(data)
