"""Keeps a host on the code that it started with, whatever an upgrade does to the installed package."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from codewave.errors import TaskError
from codewave.tasks.sockets import socket_folder

_PACKAGE = Path(__file__).parents[1]
_NOT_FOR_HOSTS = ("tui", "cli", "acp_server", "headless")


def pin_code() -> None:
    """Later imports, and keepers, come from a copy that all hosts of this version share. Blocks."""
    with contextlib.suppress(OSError, TaskError):  # Without room for a copy, it works until an upgrade.
        copy = socket_folder() / f"code-{_fingerprint()}"
        if not copy.exists():
            with tempfile.TemporaryDirectory(dir=copy.parent) as draft:
                shutil.copytree(
                    _PACKAGE, f"{draft}/new/codewave", ignore=shutil.ignore_patterns(*_NOT_FOR_HOSTS)
                )
                with contextlib.suppress(OSError):  # Another host was quicker.
                    os.rename(f"{draft}/new", copy)
        fcntl.flock(os.open(copy, os.O_RDONLY), fcntl.LOCK_SH)  # It is held until this process ends.
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == "codewave" and hasattr(module, "__path__"):
                # The installed one stays as a last resort, since temporary folders get cleaned.
                module.__path__ = [str(copy.joinpath(*name.split("."))), *module.__path__]
        for other in copy.parent.glob("code-*"):
            _remove_if_unused(other)


def _fingerprint() -> str:
    digest = hashlib.sha256(os.fsencode(_PACKAGE))
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {*_NOT_FOR_HOSTS, "__pycache__"})
        for name in sorted(names):
            status = os.stat(os.path.join(folder, name))
            digest.update(f"{name} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]


def _remove_if_unused(copy: Path) -> None:
    with contextlib.suppress(OSError):
        folder = os.open(copy, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # All at once, so that a host which is starting never takes half a copy for a whole one.
            with tempfile.TemporaryDirectory(dir=copy.parent) as bin_:
                os.rename(copy, f"{bin_}/old")
        finally:
            os.close(folder)
