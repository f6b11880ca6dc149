"""Changes the files that several windows share: the person's config.toml, and CodeWave's private records."""

import codecs
import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from codewave.base.patterns import lazy_pattern
from codewave.config import Folders, Settings
from codewave.errors import FileError
from codewave.files.disk import read_bytes, write_bytes
from codewave.project.written import read_toml, validate

_RECORD_VERSION = 1
_LINE_END = lazy_pattern(r"(\r\n?|\n)")


def save_setting(folders: Folders, key: str, value: object) -> None:
    """Sets a key in the person's own config.toml. A dot reaches into a table, and None removes the key."""
    save_settings(folders, {key: value})


def save_settings(folders: Folders, changes: Mapping[str, object]) -> None:
    """Makes all of the changes or none. Comments, layout, a BOM and line ends stay."""
    import tomlkit

    path = folders.settings / "config.toml"
    with _locked(folders.settings):
        if old := read_bytes(path) or b"":
            validate(Settings, read_toml(path), path)
        before = old.decode("utf-8-sig")
        document = tomlkit.parse(_LINE_END.sub("\n", before))
        for key, value in changes.items():
            _set(document, key.split("."), value)
        validate(Settings, document.unwrap(), "The new setting")
        after = tomlkit.dumps(document)
        # tomlkit can put a new table's heading above keys that are not its own.
        if tomlkit.parse(after).unwrap() != document.unwrap():
            raise FileError(f"Cannot save in {path} without changing other keys.", "Edit it by hand.")
        bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        write_bytes(path, bom + _with_line_ends_of(before, after).encode())


def keys_file(folders: Folders) -> Path:
    """In the state folder, since people publish their settings folder. It is the same for every project."""
    return folders.state / "keys.json"


def read_record(path: Path) -> dict[str, Any]:
    if not (data := read_bytes(path)):
        return {}
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    match content:
        case {"version": int(version)} if version > _RECORD_VERSION:
            raise FileError(f"{path} was saved by a newer CodeWave.", "Upgrade, or remove the file.")
        case {"version": int(), "entries": dict(entries)}:
            return entries
    raise FileError(f"{path} is damaged.", "Correct or remove it.")


def update_record(path: Path, entries: dict[str, object]) -> None:
    """Sets entries of a file that only its owner can read. None removes one; all others stay."""
    with _locked(path.parent):
        kept = {key: value for key, value in (read_record(path) | entries).items() if value is not None}
        content = {"version": _RECORD_VERSION, "entries": kept}
        # A write keeps the mode of the file that it replaces.
        path.touch(0o600)
        path.chmod(0o600)
        write_bytes(path, json.dumps(content, indent=2).encode() + b"\n")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder, because each write replaces the file."""
    try:
        for needed in (folder.parent, folder):  # `parents` would give the state folder the usual mode.
            needed.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise FileError(f"Cannot save in {folder}: {error.strerror}.", "Check its permissions.") from None


def _set(table: Any, key: list[str], value: object) -> None:
    import tomlkit

    name, *inner = key
    if inner and name in table:
        _set(table[name], inner, value)
    elif value is None:
        table.pop(name, None)
    else:
        for part in reversed(inner):
            value = {part: value} if isinstance(table, tomlkit.TOMLDocument) else _inline(part, value)
        table[name] = value


def _inline(name: str, value: object) -> object:
    """Unlike a table with a heading, it fits wherever its parent is written."""
    import tomlkit

    return tomlkit.inline_table().append(name, value)


def _with_line_ends_of(before: str, after: str) -> str:
    """A line that stays keeps its own end, and a new one takes the commoner."""
    pieces = _LINE_END.split(before)
    ends: dict[str, list[str]] = {}
    for line, end in reversed(list(zip(pieces[::2], pieces[1::2], strict=False))):
        ends.setdefault(line, []).append(end)
    usual = max(("\n", "\r\n", "\r"), key=pieces[1::2].count)
    *lines, last = after.split("\n")
    return "".join(line + (ends[line].pop() if ends.get(line) else usual) for line in lines) + last
