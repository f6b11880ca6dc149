"""Attaches the files that a prompt mentions as `@path`, just as `Read` would show them."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from codewave.agent.protocols import ToolOutput
from codewave.errors import CodeWaveError, Denied
from codewave.files.mentions import mentioned
from codewave.files.seen import SeenFiles
from codewave.permissions.actions import Action
from codewave.records import Image
from codewave.tools.read import ReadTool

MAX_MENTIONS = 20

_MAX_LISTED = 200


class _ByThePerson:
    """The permit and the call of a read that the person asked for: nothing to approve, nothing to show."""

    async def check(self, action: Action) -> None: ...

    def hides(self, path: Path) -> bool:
        return False

    def progress(self, text: str) -> None: ...

    def if_interrupted(self, describe: Callable[[], str]) -> None: ...

    def releasable(self, release: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


async def attach_mentions(
    text: str, root: Path, seen: SeenFiles, hides: Callable[[Path], bool], warn: Callable[[str], None]
) -> tuple[str, tuple[Image, ...]]:
    """The files' text, and the images among them. A word that names no file is left alone."""
    person = _ByThePerson()
    parts: list[str] = []
    images: list[Image] = []
    found = await asyncio.to_thread(mentioned, text, root) if "@" in text else {}
    if len(found) > MAX_MENTIONS:
        warn(f"Only the first {MAX_MENTIONS} mentioned files are attached.")
    for name, path in list(found.items())[:MAX_MENTIONS]:
        try:
            if await asyncio.to_thread(hides, path):
                raise Denied("A deny rule keeps it from being read.")
            listing = await asyncio.to_thread(_listing, path, hides)
            output = (
                ToolOutput(listing)
                if listing is not None
                else await ReadTool(root, person, seen).run({"file_path": str(path)}, person)
            )
        except (CodeWaveError, OSError) as error:
            warn(f"@{name} is not attached. {error}")
            continue
        parts.append(f"[Attached: {name}]\n{output.text}")
        images += output.images
    return "\n\n".join(parts), tuple(images)


def _listing(path: Path, hides: Callable[[Path], bool]) -> str | None:
    if not path.is_dir():
        return None
    names = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir() if not hides(entry))
    return "\n".join(names[:_MAX_LISTED] + ["…"] * (len(names) > _MAX_LISTED))
