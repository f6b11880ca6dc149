"""Attaches what a prompt mentions as `@path` and what the editor shows, just as `Read` would give them."""

import asyncio
import base64
import contextlib
from collections.abc import Callable
from pathlib import Path

from codewave.agent.protocols import ToolOutput
from codewave.base.locations import repository_root
from codewave.errors import CodeWaveError, Denied, FileError
from codewave.events import Listener, Warned
from codewave.files.disk import real, shown
from codewave.files.mentions import Mention, may_mention, mentioned
from codewave.files.pictures import fitted
from codewave.files.reading import MAX_OUTPUT_CHARACTERS
from codewave.files.secrets import has_secret_name, is_secret
from codewave.files.seen import SeenFiles
from codewave.files.text import printable
from codewave.permissions.actions import Action, Permit, ReadPath
from codewave.permissions.gate import Gate
from codewave.protocol.requests import InView, Submit
from codewave.records import Image
from codewave.tools.read import ReadTool

MAX_MENTIONS = 20
LINES_AROUND = 100

_MAX_LISTED = 200


class _ByThePerson:
    """The permit and the call of a read that the person asked for: nothing to approve, nothing to show."""

    async def check(self, action: Action) -> None: ...

    def hides(self, path: Path) -> bool:
        return False

    def withholds(self, path: Path) -> bool:
        return False

    def progress(self, text: str) -> None: ...

    def if_interrupted(self, describe: Callable[[], str]) -> None: ...

    def releasable(self, release: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


async def attach(
    prompt: Submit, root: Path, seen: SeenFiles, gate: Gate, listener: Listener
) -> tuple[str, tuple[Image, ...]]:
    """All that goes with a prompt: what it mentions, what the editor shows, and its own images."""
    text, images = await attach_mentions(prompt.text, root, seen, gate, listener)
    given = [await asyncio.to_thread(_fitted, image) for image in prompt.images]
    in_view = await _in_view(prompt.in_view, root, gate, listener) if prompt.in_view else ""
    return "\n\n".join(filter(None, (text, in_view))), (*given, *images)


def _fitted(image: Image) -> Image:
    """One of a kind that we do not know is left for the provider to judge."""
    with contextlib.suppress(FileError, ValueError):
        return fitted(base64.b64decode(image.base64), "An image")[0]
    return image


async def _in_view(view: InView, root: Path, gate: Gate, listener: Listener) -> str:
    name, lines = shown(root, view.path), printable(view.selection).removesuffix("\n").split("\n")
    # Having a file open is no wish to send it, so a secret one stays out in every mode.
    secret = await asyncio.to_thread(lambda: is_secret(view.path) or is_secret(real(view.path)))
    if secret or not await gate.allows(ReadPath("Read", view.path)):
        if view.selection:
            listener(
                Warned(
                    f"The selection in {name} is not sent, since reading that file is not allowed unasked."
                )
            )
        return ""
    if not view.selection:
        return f"[Open in the editor: {name}]"
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, view.first))
    cut = "\n[The rest of the selection is left out.]" * (len(text) > MAX_OUTPUT_CHARACTERS)
    last = f"-{view.first + len(lines) - 1}" * (len(lines) > 1)
    return f"[Selected in the editor: {name}:{view.first}{last}]\n{text[:MAX_OUTPUT_CHARACTERS]}{cut}"


async def attach_mentions(
    text: str, root: Path, seen: SeenFiles, permit: Permit, listener: Listener
) -> tuple[str, tuple[Image, ...]]:
    """The files' text, and the images among them. A word that names no file is left alone."""
    parts: list[str] = []
    images: list[Image] = []
    found = await asyncio.to_thread(mentioned, text, root) if may_mention(text) else {}
    if len(found) > MAX_MENTIONS:
        listener(Warned(f"Only the first {MAX_MENTIONS} mentioned files are attached."))
    for name, mention in list(found.items())[:MAX_MENTIONS]:
        try:
            await asyncio.to_thread(_refuse_if_unmeant, mention, root, permit)
            listing = await asyncio.to_thread(_listing, mention.path, permit)
            output = ToolOutput(listing) if listing is not None else await _read(mention, root, seen)
        except (CodeWaveError, OSError) as error:
            listener(Warned(f"@{name} is not attached. {error}"))
            continue
        parts.append(f"[Attached: {name}]\n{output.text}")
        images += output.images
    return "\n\n".join(parts), tuple(images)


def _refuse_if_unmeant(mention: Mention, root: Path, permit: Permit) -> None:
    """Only a person who names a secret or outside file has agreed to send it. A link hides that name."""
    path, target = mention.path, real(mention.path)
    if permit.hides(path):
        raise Denied("A deny rule keeps it from being read.")
    outside = not target.is_relative_to(root)
    guarded = permit.withholds(path) or permit.withholds(target)
    what = "outside the project" if outside else "secret or under an ask rule"
    remedy = f"To send it, type @{shown(root, target)} yourself."
    if not mention.typed and (outside or guarded):
        raise Denied(f"The project's prompt mentions it, and it is {what}.", remedy)
    links = [step for step in (path, *path.parents) if step.is_symlink()]
    # The links elsewhere are the person's own or the system's, such as those to a folder of dotfiles.
    repository = repository_root(root)
    planted = any(real(link.parent).is_relative_to(repository) for link in links)
    disguised = guarded and not has_secret_name(path) and (planted or path in links)
    if disguised or (planted and outside):
        raise Denied(f"A link leads to {shown(root, target)}, which is {what}.", remedy)


async def _read(mention: Mention, root: Path, seen: SeenFiles) -> ToolOutput:
    person = _ByThePerson()
    tool, file = ReadTool(root, person, seen), {"file_path": str(mention.path)}
    if mention.lines is None:
        return await tool.run(file, person)
    first, last = mention.lines
    limit = last + LINES_AROUND + 1 - (offset := max(1, first - LINES_AROUND))
    output = await tool.run({**file, "offset": offset, "limit": limit}, person)
    if f"\n{last}\t" in f"\n{output.text}" or "\n[More follows" not in output.text:
        return output
    # The lines before took the room of those that were asked for.
    return await tool.run({**file, "offset": first, "limit": last + LINES_AROUND + 1 - first}, person)


def _listing(path: Path, permit: Permit) -> str | None:
    if not path.is_dir():
        return None
    entries = list(path.iterdir())
    names = sorted(shown(path, entry) + "/" * entry.is_dir() for entry in entries if not permit.hides(entry))
    notes = [f"[{len(names) - _MAX_LISTED} more are left out.]"] * (len(names) > _MAX_LISTED)
    notes += ["[A deny rule keeps some files out of this list.]"] * (len(names) < len(entries))
    return "\n".join(names[:_MAX_LISTED] + notes) or "[The folder is empty.]"
