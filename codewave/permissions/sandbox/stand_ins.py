"""What a command finds in place of a hidden file, chosen so that Git keeps working."""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from codewave.base.locks import make_private_folder

# With these, Git takes a file of the same size and time for the same file, and does not open it.
GIT_VARIABLES = {"GIT_CONFIG_PARAMETERS": "'core.checkStat=minimal' 'core.trustctime=false'"}

_CREDENTIAL = re.compile(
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
                copies[path] = _stored(f"{store}/{hashlib.sha256(clean).hexdigest()}", clean)
    return copies


def for_tracked(paths: Iterable[str], store: str) -> dict[str, str]:
    """Unreadable files of the same size and time. Any other becomes a device, which loaders pass over."""
    blanks = {}
    for path in paths:
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and _is_tracked(path):
                like = os.stat(path)
                blanks[path] = _stored(f"{store}/{like.st_size}-{like.st_mtime_ns}-{like.st_mode}", b"", like)
    return blanks


def _is_tracked(path: str) -> bool:
    folder = path
    while folder := folder.rpartition("/")[0]:
        git = f"{folder}/.git"
        if os.path.isfile(git):
            git = os.path.join(folder, os.fsdecode(Path(git).read_bytes()).removeprefix("gitdir:").strip())
        if os.path.isfile(index := f"{git}/index"):
            return _is_listed(path[len(folder) + 1 :], index, os.stat(index).st_mtime_ns)
    return False


@functools.lru_cache(maxsize=1024)
def _is_listed(name: str, index: str, _stamp: int) -> bool:
    """An index has each name after its length. Asking Git would take as long as the whole sandbox."""
    encoded = os.fsencode(name)
    return bytes([len(encoded) % 256]) + encoded + b"\0" in Path(index).read_bytes()


def _stored(path: str, content: bytes, like: os.stat_result | None = None) -> str:
    if not os.path.exists(path):
        make_private_folder(os.path.dirname(path))
        with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False, buffering=0) as file:
            file.write(content)
            if like:
                file.truncate(like.st_size)
                os.chmod(file.name, like.st_mode & 0o100)
                os.utime(file.name, ns=(like.st_atime_ns, like.st_mtime_ns))
        os.replace(file.name, path)
    return path
