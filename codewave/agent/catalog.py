"""The sessions of one project on disk. Everything here blocks, so call it in a thread."""

import contextlib
import fcntl
import os
from pathlib import Path

from codewave.agent.log_reading import read_entries
from codewave.errors import UsageError
from codewave.records import ENDED, SessionSummary

LOG_NAME = "session.jsonl"

_BYTES_READ_FOR_TITLE = 1 << 16


def find_session(folder: Path, prefix: str | None) -> str:
    """The id that begins with `prefix`, or with None the latest. What was typed never becomes a path."""
    ids = [session_id for session_id, _ in _newest_first(folder)]
    if prefix is None:
        if not ids:
            raise UsageError("This folder has no session to continue.", "Start without --continue.")
        return ids[0]
    matches = [session_id for session_id in ids if prefix.strip() and session_id.startswith(prefix.strip())]
    if len(matches) > 1:
        raise UsageError(f"Several sessions begin with {prefix!r}.", f"Use one of {', '.join(matches[:5])}.")
    if not matches:
        raise UsageError(
            f"Session {prefix!r} was not found in this folder.", "Pick one with codewave --resume."
        )
    return matches[0]


def list_sessions(folder: Path) -> list[SessionSummary]:
    return [
        SessionSummary(session_id, _title(folder / session_id / LOG_NAME), modified // 1_000_000)
        for session_id, modified in _newest_first(folder)
    ]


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


def _newest_first(folder: Path) -> list[tuple[str, int]]:
    found = []
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):
                found.append((name, os.stat(os.path.join(folder, name, LOG_NAME)).st_mtime_ns))
    return sorted(found, key=lambda pair: pair[1], reverse=True)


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
