"""The contents of a tree's files, in a git repository of our own. Every call blocks.

Git is given bytes, never paths, so no filter or attribute comes into play. The store is only a cache: what a
rewind needs is copied into the session's checkpoints as soon as a change is seen.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from codewave.base.locks import make_private_folder, open_private
from codewave.files.git import find_git

FOLDER_NAME = "snapshots"
_INDEX = "index.v1.json"
_MAX_LOOSE = 20
_SETTINGS = ("-c", "core.compression=1", "-c", "core.fsmonitor=")


class NoSnapshot(Exception):
    """Its text says why, as the end of a sentence."""


def folder_for(sessions: Path, root: Path) -> Path:
    return sessions / FOLDER_NAME / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def blob_id(data: bytes) -> str:
    return hashlib.sha1(_as_object(data), usedforsecurity=False).hexdigest()


def _as_object(data: bytes) -> bytes:
    return b"blob %d\0%b" % (len(data), data)


def start_git(*arguments: str | Path, folder: Path, own_settings: bool = True) -> subprocess.Popen[bytes]:
    """With `own_settings`, not even the person's apply."""
    if (program := find_git()) is None:
        raise NoSnapshot("git is not installed")
    variables = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k == "GIT_CONFIG_GLOBAL"}
    if own_settings:
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.Popen(
        [program, *_SETTINGS, *arguments],
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        umask=0o077,
        start_new_session=True,  # Ctrl-C in print mode must not cut the last snapshot short.
    )


class SnapshotStore:
    """All conversations in one folder share it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.repository = folder, folder / "git"
        self._in_use: IO[bytes] | None = None

    def open(self) -> bool:
        """False if it was open, and is still there."""
        if self._in_use and os.fstat(self._in_use.fileno()).st_nlink:
            return False
        self.close()
        make_private_folder(str(self.folder))
        self._in_use = open(self.folder / "used", "wb", opener=open_private)  # noqa: SIM115
        fcntl.flock(self._in_use, fcntl.LOCK_SH)
        for name in ("objects", "refs"):
            make_private_folder(str(self.repository / name))
        if not (self.repository / "HEAD").exists():
            self._write(self.repository / "HEAD", b"ref: refs/heads/none\n")
        return True

    def close(self) -> None:
        if self._in_use:
            self._in_use.close()
            self._in_use = None

    def load_index(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / _INDEX).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def save_index(self, entries: Iterable[tuple[str, object]]) -> None:
        # Entry by entry, since one long call would hold the interpreter's lock.
        self._write(self.folder / _INDEX, f"[{','.join(map(json.dumps, entries))}]".encode())

    @contextlib.contextmanager
    def adding(self) -> Iterator[Callable[[bytes], None]]:
        """A call changes few files, and those are stored in less time than git takes to start."""
        with contextlib.ExitStack() as stack:
            started: list[subprocess.Popen[bytes]] = []

            loose = iter(range(_MAX_LOOSE))

            def add(data: bytes) -> None:
                if next(loose, None) is not None:
                    name = blob_id(data)
                    make_private_folder(str(folder := self.repository / "objects" / name[:2]))
                    self._write(folder / name[2:], zlib.compress(_as_object(data), 1))
                    return
                if not started:
                    started.append(stack.enter_context(self._git("fast-import", "--quiet", "--depth=0")))
                assert started[0].stdin
                started[0].stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))

            yield add
        if started and started[0].returncode:
            raise NoSnapshot(f"git cannot write to {self.folder}")

    @contextlib.contextmanager
    def reading(self) -> Iterator[Callable[[str], bytes | None]]:
        """What is missing or damaged reads as None."""
        with self._git("cat-file", "--batch") as git:

            def read(blob: str) -> bytes | None:
                assert git.stdin and git.stdout
                git.stdin.write(f"{blob}\n".encode())
                git.stdin.flush()
                head = git.stdout.readline().split()
                data = git.stdout.read(int(head[2]) + 1)[:-1] if len(head) == 3 else None
                if data is not None and blob_id(data) == blob:
                    return data
                (self.folder / _INDEX).unlink(missing_ok=True)
                return None

            yield read

    def _git(self, *arguments: str) -> subprocess.Popen[bytes]:
        return start_git("--git-dir", self.repository, *arguments, folder=self.folder)

    def _write(self, path: Path, data: bytes) -> None:
        draft = path.with_name(f"draft-{os.urandom(6).hex()}")
        try:
            with open(draft, "wb", opener=open_private) as file:
                file.write(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def prune_stores(sessions: Path, room: int, days: int, give_up: Callable[[], bool]) -> None:
    """Removes whole stores that nobody has open, the longest unused first."""
    found = []
    for mark in sessions.glob(f"{FOLDER_NAME}/*/used"):
        with contextlib.suppress(OSError):
            size = sum(path.stat().st_size for path in mark.parent.rglob("*") if not give_up())
            found.append((mark.stat().st_mtime, size, mark))
            room -= size
    for used, size, mark in sorted(found):
        if give_up() or (room >= 0 and used > time.time() - days * 86_400):
            break
        with contextlib.suppress(OSError), mark.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(mark.parent.rename(mark.parent.with_name(f"old-{os.urandom(6).hex()}")))
            room += size
