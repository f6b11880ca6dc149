"""The standing instructions: the person's own AGENTS.md, then the repository's from its root down."""

import os
from pathlib import Path

from codewave.config import Folders
from codewave.errors import CodeWaveError
from codewave.files.disk import open_regular, real
from codewave.files.secrets import is_secret
from codewave.files.text import TextFile, printable
from codewave.project.places import Guarded, Place, repository_root

MAX_INSTRUCTION_BYTES = 100_000

_NAMES = ("AGENTS.md", "CLAUDE.md")
_PREFACE = "Follow these standing instructions. Where they disagree, the later wins."


def load_instructions(folders: Folders, is_guarded: Guarded = is_secret) -> tuple[str, list[str]]:
    """Text for the system prompt, empty where there is none, and what was left out of it."""
    problems: list[str] = []
    found = _find(folders, is_guarded, problems)
    sections, room = {}, MAX_INSTRUCTION_BYTES
    # The smallest first, so that one huge file cannot push the others out.
    for count, (path, data) in enumerate(sorted(found.items(), key=lambda item: len(item[1]))):
        share = room // (len(found) - count)
        room -= min(share, len(data))
        try:
            text = printable(TextFile.decode(data, path).text)
        except CodeWaveError as error:
            problems.append(f"{error.cause} Save it as UTF-8 text.")
            continue
        if len(data) > share:
            problems.append(f"Only the start of {path} is used: instructions may total 100 kB. Shorten it.")
            text = f"{text[: len(text) * share // len(data)]}\n[The rest of this file is left out.]"
        if text := "\n".join(text.splitlines()).strip():
            sections[path] = f"Instructions from {printable(str(path))}:\n\n{text}"
    ordered = [sections[path] for path in found if path in sections]
    return "\n\n".join([_PREFACE, *ordered]) if ordered else "", problems


def _find(folders: Folders, is_guarded: Guarded, problems: list[str]) -> dict[Path, bytes]:
    root = repository_root(folders.project)
    downwards = reversed((folders.project, *folders.project.parents))
    in_project = [Place(folder, root, is_guarded) for folder in downwards if folder.is_relative_to(root)]
    found: dict[Path, bytes] = {}
    for place in (Place(folders.settings, None), *in_project):
        path = next((place.folder / name for name in _NAMES if os.path.lexists(place.folder / name)), None)
        if path is None or real(path) in map(real, found):
            continue
        try:
            place.check(path)
            with open_regular(path) as file:
                # Well past the limit and to a line's end: half a character would hide the encoding.
                found[path] = file.read(2 * MAX_INSTRUCTION_BYTES) + file.readline(MAX_INSTRUCTION_BYTES)
        except CodeWaveError as error:
            problems.append(str(error))
    return found
