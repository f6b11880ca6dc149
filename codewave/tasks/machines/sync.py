"""Copies a project's files to a machine. It replaces or removes only what it put there itself, unchanged."""

import asyncio
import contextlib
import fcntl
import hashlib
import json
import mmap
import os
import re
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from typing import Any

from codewave.base.locks import make_private_folder, open_private
from codewave.base.values import dataclass
from codewave.errors import TaskError
from codewave.tasks.machines import programs
from codewave.tasks.machines.link import Link
from codewave.tasks.machines.machine import digest

FORMAT_VERSION = 1

# Without implied folders, rsync leaves the folders that are there as they are.
_RSYNC = ("rsync", "-ltE", "--no-implied-dirs", "--modify-window=-1", "--ignore-missing-args", "--from0")
_FILES_VANISHED = 24
_NAMED = 10


@dataclass(frozen=True)
class Order:
    """`names` are relative to `root`. `ledgers` is the folder that remembers what was put where."""

    root: str
    names: Sequence[str]
    ledgers: str
    secrets: Collection[str]


async def sync(link: Link, order: Order, log: str) -> None:
    """Raises a `TaskError` that names what is in the way. `log` is that of the task which needs the files."""
    alias = f"folder-{digest(link.machine.folder)}"
    opened = await link.ask("sync", "open_folder", alias, link.machine.folder)
    if opened.code:
        raise TaskError(f"Cannot use the folder on {link.machine.name}: {opened.words}", "Correct folder.")
    folder = os.fsdecode(opened.data).removesuffix("\n")
    async with _ledger(os.path.join(order.ledgers, digest(link.machine.address, folder))) as ledger:
        await asyncio.to_thread(ledger.enrol, log, order.root, f"{folder} on {link.machine.name}")
        earlier = await asyncio.to_thread(ledger.read)
        ours = {name: earlier[name] for name in order.names if name in earlier}
        await _clear_the_way(link, folder, order.names, {n: v for n, v in earlier.items() if n not in ours})
        listed = await _rsync(link, order.root, order.names, alias, folder, "--dry-run", "--out-format=%i %n")
        differing = set(map(_name_in, listed.split(b"\n"))).intersection(order.names)
        here = await asyncio.to_thread(_hashes_here, order, differing)
        # An older version of a file that is now held back would run in its place.
        if held_back := {name: ours.pop(name) for name in differing - here.keys() if name in ours}:
            await _clear_the_way(link, folder, (), held_back)
        there = await _hashes_there(link, folder, list(here))
        foreign = {name for name, found in there.items() if found and found not in ours.get(name, ())}
        if in_the_way := sorted(name for name in foreign if there[name] != here[name]):
            raise _refusal(link.machine.name, folder, in_the_way)
        if copied := [name for name in here if name not in foreign]:
            # Either version is ours if the copy is cut short.
            await asyncio.to_thread(ledger.write, ours | {name: [there[name], here[name]] for name in copied})
            await _rsync(link, order.root, copied, alias, folder, "--ignore-times")
            ours |= {name: [found] for name, found in (await _hashes_there(link, folder, copied)).items()}
        if ours != earlier:
            await asyncio.to_thread(ledger.write, ours)


async def _clear_the_way(
    link: Link, folder: str, names: Sequence[str], dropped: dict[str, list[str]]
) -> None:
    """Removes our files that the project no longer has. Nothing is written or removed through a link."""
    needed = _folders_of(names)
    there = await _hashes_there(link, folder, sorted({*dropped, *needed, *_folders_of(dropped)}))
    no_folders = {name for name, found in there.items() if found not in ("", "o")}
    stale = {
        n
        for n, versions in dropped.items()
        if there[n] and there[n] in versions and not _folders_of([n]) & no_folders
    }
    if in_the_way := sorted((needed & no_folders) - stale):
        raise _refusal(link.machine.name, folder, in_the_way)
    if stale:
        await link.ask("sync", "remove", folder, *stale)


def _folders_of(names: Iterable[str]) -> set[str]:
    return {name[: slash.start()] for name in names for slash in re.finditer("/", name)}


def _refusal(machine: str, folder: str, names: list[str]) -> TaskError:
    named = ", ".join(map(repr, names[:_NAMED])) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    return TaskError(
        f"Nothing ran, since sync would overwrite what it did not put in {folder} on {machine}: {named}.",
        "Move those away there, or give the machine a folder of its own.",
    )


async def _rsync(
    link: Link, root: str, names: Collection[str], alias: str, folder: str, *options: str
) -> bytes:
    target = [f"{folder}/"]
    if link.ssh:
        client = " ".join('"' + word.replace('"', '""') + '"' for word in link.ssh.client)
        target = ["-e", client, f'--rsync-path=cd "$HOME"/.codewave/jobs/{alias} && rsync', "machine:./"]
    given = b"".join(b"./" + os.fsencode(name) + b"\0" for name in names)
    words = [*_RSYNC, "--files-from=-", *options, f"{root}/", *target]
    code, printed, said = await programs.run(words, link.environment, given)
    if code not in (0, _FILES_VANISHED):
        raise TaskError(
            f"Nothing ran, since rsync failed: {said}", "Both machines need rsync 3.1.3 or later."
        )
    return printed


def _name_in(line: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\#([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line[12:]))


def _hashes_here(order: Order, names: Collection[str]) -> dict[str, str]:
    """Less the files that are gone by now, and those that hold a key."""
    hashes = {}
    for name in names:
        path = os.path.join(order.root, name)
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
            if os.path.islink(path):
                hashes[name] = "l" + hashlib.sha256(os.fsencode(os.readlink(path)) + b"\n").hexdigest()
                continue
            file = stack.enter_context(open(path, "rb"))
            is_empty = not os.fstat(file.fileno()).st_size
            data = b"" if is_empty else stack.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
            if all(data.find(secret.encode()) < 0 for secret in order.secrets):
                hashes[name] = "f" + hashlib.sha256(data).hexdigest()
    return hashes


async def _hashes_there(link: Link, folder: str, names: Sequence[str]) -> dict[str, str]:
    """Each begins with its kind. It is empty where nothing is."""
    if not names:
        return {}
    answer = await link.ask("sync", "hashes", folder, *names)
    kinds, *lines = answer.data.decode(errors="replace").removesuffix("\n").split("\n")
    if answer.code or len(kinds) != len(names) or len(lines) != kinds.count("f") + kinds.count("l"):
        raise TaskError(f"Nothing ran, since the files there cannot be compared: {answer.words}")
    sums = {"f": iter(lines), "l": iter(lines[kinds.count("f") :])}
    return {
        name: kind + next(sums[kind]).lstrip("\\")[:64] if kind in sums else kind.strip("n")
        for name, kind in zip(names, kinds, strict=True)
    }


@dataclass(frozen=True)
class _Ledger:
    """For each file that was put in one folder, the hashes of the versions that may be there."""

    stem: str

    def read(self) -> dict[str, list[str]]:
        """Without it nothing counts as ours, which is the safe side."""
        return _load(f"{self.stem}.json", "files")

    def write(self, files: dict[str, list[str]]) -> None:
        _store(f"{self.stem}.json", "files", files)

    def enrol(self, log: str, root: str, place: str) -> None:
        """Refuses while a task of another project or worktree needs the folder: it would get these files."""
        path = f"{self.stem}.tasks.json"
        roots = {each: its_root for each, its_root in _load(path, "roots").items() if _is_running(each)}
        for other, its_root in roots.items():
            if its_root != root:
                task_id = os.path.splitext(os.path.basename(other))[0]
                raise TaskError(
                    f"Nothing ran, since task {task_id} uses {place}, with the files of {its_root}.",
                    "Wait for its end, or give the machine a folder for each project and worktree.",
                )
        _store(path, "roots", roots | {log: root})


def _is_running(log: str) -> bool:
    with contextlib.suppress(OSError, ValueError), open(f"{os.path.splitext(log)[0]}.json", "rb") as file:
        return bool(json.load(file)["task"]["status"] == "running")
    return False


def _load(path: str, field: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
        stored = json.load(file)
        if stored["version"] == FORMAT_VERSION:
            return dict(stored[field])
    return {}


def _store(path: str, field: str, value: dict[str, Any]) -> None:
    with open(f"{path}.new", "w", opener=open_private) as file:
        json.dump({"version": FORMAT_VERSION, field: value}, file)
    os.replace(f"{path}.new", path)


@contextlib.asynccontextmanager
async def _ledger(stem: str) -> AsyncIterator[_Ledger]:
    """One copy at a time, across conversations."""
    make_private_folder(os.path.dirname(stem))
    lock = open_private(f"{stem}.lock", os.O_RDWR)
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.05)
        yield _Ledger(stem)
    finally:
        os.close(lock)
