"""Where this user's Unix sockets live."""

import os
import stat
from pathlib import Path

from codewave.errors import TaskError

# A socket's whole path is limited to about 100 bytes, which rules out the home folder.
_MAX_PARENT_BYTES = 60


def socket_folder() -> Path:
    """Unlike XDG_RUNTIME_DIR, it outlasts a logout, as a kept task must."""
    parent = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
    folder = Path(
        parent if len(os.fsencode(parent)) <= _MAX_PARENT_BYTES else "/tmp", f"codewave-{os.getuid()}"
    )
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise TaskError(
            f"Cannot make {folder}: {error.strerror}.", "Set TMPDIR to a writable folder."
        ) from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TaskError(f"{folder} is not a private folder of yours.", "Remove it, or set TMPDIR to another.")
    return folder
