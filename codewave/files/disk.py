"""Reads only regular files, and writes so that a failure leaves the old file whole."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

from codewave.errors import FileError
from codewave.files.text import printable

MAX_FILE_BYTES = 20_000_000


def locate(root: Path, given: str) -> Path:
    """The absolute path that a model or a person means. Links and `..` are left for the system."""
    if not given.strip() or "\0" in given or len(given) > 4096:
        raise FileError("The path is empty, too long or holds a NUL.", "Give a file's path.")
    try:
        os.fsencode(given)
    except UnicodeEncodeError:
        raise FileError("The path is not valid text.", "Give a file's path.") from None
    return root / os.path.expanduser(given)


def shown(root: Path, path: Path) -> str:
    """The path for a reader: relative within `root`, and valid text whatever its bytes."""
    return printable(str(path.relative_to(root) if path.is_relative_to(root) else path))


def real(path: Path) -> Path:
    """Unlike `Path.resolve` before Python 3.13, this leaves a loop of links for `open` to report."""
    return Path(os.path.realpath(path))


def open_regular(path: Path) -> BinaryIO:
    """Looks before it opens, because opening a pipe or a device can block or have effects."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise FileError(f"{path} is a folder.", "Name a file in it.")
        if not stat.S_ISREG(mode):
            raise FileError(f"{path} is a pipe, socket or device.", "Name a regular file.")
        return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")
    except FileNotFoundError:
        raise FileError(f"{path} does not exist.", "Check the path.") from None
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def read_bytes(path: Path) -> bytes | None:
    """The whole file, or None where there is none."""
    if not os.path.lexists(real(path)):
        return None
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than 20 MB.", "Change it with a command.")
        return file.read()


def write_bytes(path: Path, data: bytes) -> None:
    """Keeps the file's mode, owner and links. Makes missing folders."""
    target = real(path)
    try:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            _replace(target, data, None)
        elif not os.access(target, os.W_OK):
            raise FileError(f"{path} is read-only.", "Make it writable first.")
        elif (status := target.stat()).st_nlink > 1:
            _rewrite(target, data)
        else:
            try:
                _replace(target, data, status)
            except PermissionError:  # The folder is not ours to write, or the owner not ours to give.
                _rewrite(target, data)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.", "The file is as it was.") from None


def _replace(target: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = target.with_name(f".codewave-{os.urandom(6).hex()}.tmp")
    try:
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "wb"
        ) as file:
            file.write(data)
            file.flush()
            if old:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                shutil.copystat(target, draft)
                os.utime(draft)  # copystat brought the old time, by which builds would miss the change.
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _rewrite(target: Path, data: bytes) -> None:
    """Writes in place, with a copy on disk until the file is known to be whole."""
    before = target.read_bytes()
    descriptor, copy = tempfile.mkstemp(prefix="codewave-copy-")
    try:
        with open(descriptor, "wb") as file:
            file.write(before)
        try:
            _overwrite(target, data)
        except OSError:
            _restore(target, before, copy)
            raise
    except OSError:
        os.unlink(copy)
        raise
    os.unlink(copy)


def _restore(target: Path, before: bytes, copy: str) -> None:
    try:
        _overwrite(target, before)
    except OSError as error:
        raise FileError(
            f"Cannot write or restore {target}: {error.strerror}.", f"Its old content is in {copy}."
        ) from None


def _overwrite(target: Path, data: bytes) -> None:
    # Truncating last keeps the old blocks, so that a full disk still has room to restore them.
    with target.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
