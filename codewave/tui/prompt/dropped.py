"""Turns a dropped file and a pasted image into mentions. Every function blocks."""

import contextlib
import os
import shlex
import time
from pathlib import Path
from urllib.parse import unquote

from codewave.base.locks import make_private_folder, open_private
from codewave.errors import FileError
from codewave.files.pictures import picture_kind
from codewave.files.secrets import is_secret

MAX_DROPPED_CHARACTERS = 20_000
DAYS_KEPT = 30


def mentions_for(pasted: str) -> str:
    """Empty unless the text is nothing but whole paths of files, as a terminal writes dropped ones."""
    readings = [[pasted.strip()]]
    with contextlib.suppress(ValueError):
        readings.append(shlex.split(pasted))
    for words in readings:
        paths = [
            unquote(word.removeprefix("file://")) if word.startswith("file://") else word for word in words
        ]
        if paths and all(map(_can_be_attached, paths)):
            return "".join(f"{mention_of(Path(path))} " for path in paths)
    return ""


def mention_of(path: Path) -> str:
    name = f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
    return f'@"{name}"' if " " in name else f"@{name}"


def store_image(state: Path, data: bytes) -> Path:
    """As a file, it comes back with a draft or a prompt from the history."""
    path = state / "pasted" / f"{os.urandom(4).hex()}.{picture_kind(data)}"
    try:
        make_private_folder(str(path.parent))
        for old in path.parent.iterdir():
            if old.stat().st_mtime < time.time() - DAYS_KEPT * 86_400:
                old.unlink(missing_ok=True)
        with open(path, "wb", opener=open_private) as file:
            file.write(data)
    except OSError as error:
        raise FileError(f"Cannot keep the image in {path.parent}: {error.strerror}.", "Make room.") from None
    return path


def _can_be_attached(path: str) -> bool:
    """A secret file needs its `@` typed."""
    is_writable = path.isprintable() and '"' not in path
    return is_writable and os.path.isabs(path) and os.path.isfile(path) and not is_secret(Path(path))
