"""The sessions of one project on disk. Everything here blocks, so call it in a thread."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from codewave.agent.log_reading import read_entries
from codewave.agent.notes import STEM, Notes
from codewave.base.locks import is_held, open_private
from codewave.config import Folders
from codewave.errors import SessionError, UsageError
from codewave.events import new_id
from codewave.records import ENDED, LiveConversation, SessionSummary

LOG_NAME = "session.jsonl"

_BYTES_READ_FOR_TITLE = 1 << 16


def locate_session(
    folders: Folders, given: str | None, live: Iterable[LiveConversation] | None = None
) -> tuple[str, Path]:
    """The id and project of the session with that name or start of id; with None, of the folder's latest.

    With `live`, those and other projects' sessions count too. Without, one whose project has moved
    here is brought along. What was typed never becomes a path.
    """
    here = [(path.name, str(folders.project), path) for path, _ in _newest_first([folders.sessions])]
    if given is None:
        if not here:
            raise UsageError("This folder has no session to continue.", "Start without --continue.")
        return here[0][0], folders.project

    def candidates() -> Iterator[Iterable[tuple[str, str, str]]]:
        running = [(line.id, line.project, line.name) for line in live or ()]
        yield [*running, *((each, project, "") for each, project, _ in here)]
        yield [(each, project, Notes.read(path).name) for each, project, path in here]
        others = _newest_first(folders.sessions.parent.glob("*"))
        yield [
            (path.name, notes.project, notes.name)
            for path, _ in others
            if (notes := Notes.read(path)).project
        ]

    wanted = given.strip().casefold()
    for known in candidates() if wanted else ():
        named = {each: project for each, project, name in known if name.casefold() == wanted}
        matches = named or {each: project for each, project, _ in known if each.startswith(wanted)}
        if len(matches) > 1:
            how = "are named" if named else "begin with"
            raise UsageError(
                f"Several sessions {how} {given!r}.", f"Use one of {', '.join(list(matches)[:5])}."
            )
        for session_id, project in matches.items():
            if live is None and project != str(folders.project):
                if os.path.isdir(project):
                    raise UsageError(
                        f"Session {given!r} was not found in this folder.", f"It belongs to {project}."
                    )
                return session_id, bring_here(folders, session_id)
            return session_id, Path(project)
    where = " in this folder" if live is None else ""
    raise UsageError(f"Session {given!r} was not found{where}.", "Pick one with codewave --resume.")


def bring_here(folders: Folders, session_id: str, *, is_certain: bool = False) -> Path:
    """For a session whose project has moved to this folder, which it gives.

    Unless that `is_certain`, the files must show it: a rewind would write into whatever project this is.
    """
    from codewave.agent.relocating import has_moved_to, relocate

    log = session_folder(folders, session_id) / LOG_NAME
    if not (is_certain or has_moved_to(log, folders.project)):
        raise SessionError(
            f"Session {session_id} belongs to {Notes.read(log.parent).project}, which is gone, "
            "and its files are not recognised here.",
            f"To go on in this folder anyway, first run codewave sessions move {session_id}.",
        )
    relocate(log, folders)
    return folders.project


def session_folder(folders: Folders, session_id: str) -> Path:
    """In whichever project. It does not exist before the session's first record."""
    return next(folders.sessions.parent.glob(f"*/{session_id}"), folders.sessions / session_id)


def search_sessions(folders: Folders, words: str = "", everywhere: bool = False) -> list[SessionSummary]:
    """Newest first. A session without notes does not know its project, so it shows only there."""
    found = []
    for path, modified in _newest_first(
        folders.sessions.parent.glob("*") if everywhere else [folders.sessions]
    ):
        notes = Notes.read(path)
        project = str(folders.project) if path.parent == folders.sessions else notes.project
        if project and _holds(
            path / LOG_NAME, [w for w in words.casefold().split() if w not in notes.name.casefold()]
        ):
            cut_short = notes.is_working and not is_held(str(path / STEM))
            found.append(
                SessionSummary(
                    path.name, _title(path / LOG_NAME), modified // 1_000_000, notes.name, project, cut_short
                )
            )
    return found


def copy_session(log: Path, notes: Notes) -> str:
    """A new session with the same history and checkpoints, and no tasks. Gives its id."""
    folder = log.parent.with_name(new_id())
    try:
        shutil.copytree(log.parent, folder, ignore=shutil.ignore_patterns("tasks", f"{STEM}.*"))
        with open(folder / f"{STEM}.json", "w", opener=open_private) as file:
            json.dump(notes.model_dump(), file)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise SessionError(
            f"Cannot copy the session to {folder}: {error.strerror or 'no room'}.", "Make room there."
        ) from None
    return folder.name


def reported_tasks(session_folder: Path) -> set[str] | None:
    """The ids of the tasks whose end a session has recorded. None while it is open, or unreadable."""
    try:
        with (session_folder / LOG_NAME).open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(log, fcntl.LOCK_UN)
            notices = (entry for entry in read_entries(log) if entry.get("kind") == "notice")
            return {entry["task"]["id"] for entry in notices if entry["event"] == ENDED}
    except FileNotFoundError:
        return set()
    except (OSError, KeyError, TypeError):
        return None


def _newest_first(projects: Iterable[Path]) -> list[tuple[Path, int]]:
    found = []
    for log in (log for project in projects for log in project.glob(f"*/{LOG_NAME}")):
        with contextlib.suppress(OSError):
            found.append((log.parent, log.stat().st_mtime_ns))
    return sorted(found, key=lambda pair: pair[1], reverse=True)


def _holds(path: Path, words: list[str]) -> bool:
    """Whether each word is in a prompt or a reply."""
    with contextlib.suppress(OSError), path.open("rb") as log:
        spoken = (line for line in log if line.startswith((b'{"kind":"user"', b'{"kind":"reply"')))
        for entry in read_entries(spoken if words else ()):
            text = str(entry.get("text")).casefold()
            if not (words := [word for word in words if word not in text]):
                break
    return not words


def _title(path: Path) -> str:
    """The first prompt, else the first `!command`."""
    title = ""
    with contextlib.suppress(OSError, KeyError, TypeError), path.open("rb") as log:
        for entry in read_entries(log.readlines(_BYTES_READ_FOR_TITLE)):
            if entry.get("kind") == "user":
                return " ".join(str(entry["text"])[:400].split())
            if entry.get("kind") == "command":
                title = title or " ".join(f"!{entry['task']['command']}"[:400].split())
    return title or "(no prompt)"
