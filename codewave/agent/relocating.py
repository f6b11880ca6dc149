"""Brings a session along to where its project was moved. Everything here blocks."""

import contextlib
import fcntl
import json
import os
import shutil
from pathlib import Path

from codewave.agent.log_reading import read_entries
from codewave.agent.notes import STEM, Notes
from codewave.base.locks import is_held, make_private_folder, open_private
from codewave.config import Folders
from codewave.errors import CodeWaveError, SessionError
from codewave.files.checkpoint_store import FOLDER_NAME, Store
from codewave.files.disk import read_bytes
from codewave.files.seen import version_of
from codewave.project.saving import read_record, update_record
from codewave.records import Context

_PATH_KEYS = ("path", "paths", "folder", "outputPath")
_FILES_COMPARED = 50


def has_moved_to(log: Path, project: Path) -> bool:
    """Whether most of the files that the session last knew are there, with a content that it knew."""
    old, known = Notes.read(log.parent).project, dict[str, set[str]]()
    with contextlib.suppress(OSError, CodeWaveError, TypeError, ValueError), log.open("rb") as lines:
        for entry in read_entries(lines):
            for path, version in entry.get("seen") or ():
                known.setdefault(path, set()).add(version)
        (store := Store(log.parent / FOLDER_NAME)).load()
        for edit in store.edits:
            known.setdefault(edit.path, set()).update((edit.before, edit.after))
            if not edit.after:
                del known[edit.path]
    telling = [
        (project / Path(path).relative_to(old), versions)
        for path, all_versions in known.items()
        if Path(path).is_relative_to(old) and (versions := all_versions - {"", version_of(b"").hex()})
    ][-_FILES_COMPARED:]
    same = 0
    for path, versions in telling:
        with contextlib.suppress(CodeWaveError):
            same += version_of(read_bytes(path)).hex() in versions
    return 2 * same > len(telling)


def relocate(log: Path, folders: Folders) -> None:
    """Makes it a session of that project. Its checkpoints and tasks then name the files there."""
    source, notes = log.parent, Notes.read(log.parent)
    target, old, new = folders.sessions / source.name, notes.project, str(folders.project)
    cause = f"Session {source.name} cannot be moved from {old}."
    if notes.worktree:
        raise SessionError(cause, "It works in a git worktree of that folder, and can go on only there.")
    try:
        with log.open("ab") as file:
            if _has_running_task(source):
                raise SessionError(cause, "A task of it still runs. Stop that with codewave tasks first.")
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            make_private_folder(str(folders.sessions))
            for stored in (*source.glob(f"{FOLDER_NAME}/journal.jsonl"), *source.glob("tasks/*.json")):
                _rewrite(stored, {old: new, str(source): str(target)})
            _replace(source / f"{STEM}.json", json.dumps(notes.having(project=new).model_dump()))
            source.rename(target)
            line = f"The project has moved from {old} to {new}."
            told = Context(
                text=f"{line} Use the new path. Commands start there, in a fresh shell.", line=line
            )
            entry = json.dumps({"kind": "parked", "record": told.model_dump()})
            file.write(b"\n" * (not _ends_line(target / log.name)) + f"{entry}\n".encode())
    except BlockingIOError:
        raise SessionError(cause, "It is still open. End it with codewave sessions stop first.") from None
    except OSError as error:
        raise SessionError(cause, f"{target}: {error.strerror}.") from None


def copy_agreements(old: Folders, new: Folders) -> None:
    """Trust and saved rules, for what is known to be the same folder. Else a deny would lapse in silence."""
    with contextlib.suppress(CodeWaveError):
        if agreed := read_record(trust := old.state / "trust.json").get(str(old.project)):
            update_record(trust, {str(new.project): agreed})
    for saved in (old.state / "approvals").glob(f"{old.sessions.name}*.json"):
        if not (
            copy := saved.with_name(saved.name.replace(old.sessions.name, new.sessions.name, 1))
        ).exists():
            with contextlib.suppress(OSError):
                shutil.copy2(saved, copy)


def _has_running_task(session: Path) -> bool:
    return any(is_held(str(lock.with_suffix(""))) for lock in session.glob("tasks/*.lock"))


def _ends_line(log: Path) -> bool:
    with log.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"


def _rewrite(stored: Path, folders: dict[str, str]) -> None:
    """Changes the paths in JSON, and no other text."""

    def moved(fields: dict[str, object]) -> dict[str, object]:
        return {key: moved_path(value) if key in _PATH_KEYS else value for key, value in fields.items()}

    def moved_path(value: object) -> object:
        if isinstance(value, list):
            return list(map(moved_path, value))
        for old, new in folders.items():
            if isinstance(value, str) and f"{value}/".startswith(f"{old}/"):
                return new + value[len(old) :]
        return value

    lines = stored.read_text(errors="replace").split("\n")
    for number, line in enumerate(lines):
        with contextlib.suppress(ValueError):  # A crash may have torn it.
            lines[number] = json.dumps(json.loads(line, object_hook=moved))
    _replace(stored, "\n".join(lines))


def _replace(path: Path, text: str) -> None:
    with open(draft := f"{path}.moving", "w", opener=open_private) as file:
        file.write(text)
    os.replace(draft, path)
