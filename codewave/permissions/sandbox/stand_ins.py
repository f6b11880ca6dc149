"""Copies of Git's own files that a command finds in their place, so that Git works and tells no secret."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from codewave.base.locks import make_private_folder
from codewave.base.patterns import lazy_pattern

_ASSUME_UNCHANGED = 0x80
_CREDENTIAL = lazy_pattern(
    rb"(?<=://)[^/\s@:]*:[^/\s@]*@|(?:(?<=http://)|(?<=https://))[^/\s@]+@"
    rb"|^[ \t]*(?:extraheader|\w*(?:token|pass|password|secret))[ \t]*=.*|^[ \t]*helper[ \t]*=.*password=.*",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_SETTINGS_BYTES = 1_000_000


def for_git_settings(paths: Iterable[str], store: str) -> dict[str, str]:
    """Copies without the credentials, of those that have any. Git stops if it cannot read its settings."""
    copies = {}
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(PermissionError, FileNotFoundError), open(path, "rb") as file:
            text = file.read(_MAX_SETTINGS_BYTES)
            if (clean := _CREDENTIAL.sub(b"", text)) != text:
                copies[path] = f"{store}/{hashlib.sha256(clean).hexdigest()}"
                if not os.path.exists(copies[path]):
                    _store(copies[path], clean, 0)
    return copies


def for_indexes(hidden: Iterable[str], store: str) -> dict[str, str]:
    """Copies in which hidden files count as unchanged. `git diff` stops at a file that it cannot read."""
    names = defaultdict(list)
    for path in sorted(hidden):
        with contextlib.suppress(OSError, ValueError):
            if found := _index_above(path):
                names[found[0]].append(os.fsencode(found[1]))
    copies = {}
    for index, inside in names.items():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            copy = f"{store}/{hashlib.sha256(repr((index, inside)).encode()).hexdigest()}"
            stamp = os.stat(index).st_mtime_ns  # Git trusts only the entries that are older than this.
            if not os.path.exists(copy) or os.stat(copy).st_mtime_ns != stamp:
                _store(copy, _marked(Path(index).read_bytes(), inside), stamp)
            if os.path.getsize(copy):
                copies[index] = copy
    return copies


def _index_above(path: str) -> tuple[str, str] | None:
    folder = path
    while folder := folder.rpartition("/")[0]:
        if os.path.isfile(git := f"{folder}/.git"):
            with open(git, errors="surrogateescape") as pointer:
                git = os.path.join(folder, pointer.readline(4096).removeprefix("gitdir:").strip())
        if os.path.isfile(index := f"{git}/index") and not os.path.islink(index):
            return os.path.realpath(index), path[len(folder) + 1 :]
    return None


def _marked(index: bytes, names: Iterable[bytes]) -> bytes:
    """Empty if it lists none of them. An entry's name follows two bytes of flags, which end in its length."""
    marked = bytearray(index if index.startswith(b"DIRC") else b"")
    for name in names:
        for entry in re.finditer(re.escape(name) + rb"(?:/[^\0]+)?(?=\0)", marked):
            if int.from_bytes(index[entry.start() - 2 : entry.start()]) == len(entry[0]):
                marked[entry.start() - 2] |= _ASSUME_UNCHANGED
    if not marked or marked == index:
        return b""
    for digest in (hashlib.sha1, hashlib.sha256):
        if digest(index[: -(size := digest().digest_size)]).digest() == index[-size:]:
            marked[-size:] = digest(marked[:-size]).digest()
    return bytes(marked)


def _store(path: str, content: bytes, stamp: int) -> None:
    make_private_folder(os.path.dirname(path))
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as file:
        file.write(content)
    os.utime(file.name, ns=(stamp, stamp))
    os.replace(file.name, path)
