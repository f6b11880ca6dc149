"""The running apps of one home. Everything here blocks, so call it in a thread.

Sockets live in the temporary folder, which two terminals may not agree on and which homes share.
So each app leaves an entry in its home, and holds that entry's lock for as long as it lives.
"""

import contextlib
import json
import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from codewave.base.locks import RecordFile, is_held
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.records import LiveConversation

_SECONDS_LAST_LINES_STAY = 60


@dataclass(frozen=True)
class App:
    """One open workspace. A process may have several. A host's has its `conversation`."""

    socket: str
    project: str
    pid: int
    conversation: LiveConversation | None = None

    def __str__(self) -> str:
        return f"CodeWave in {self.project} (process {self.pid})"


class Entry:
    def __init__(self, state: Path, app: App) -> None:
        self._state, self._app, self._stem = state, app, entry_stem(state, app)
        self._file = RecordFile(self._stem)
        self._file.write(asdict(app))

    def list_as(self, conversation: LiveConversation) -> None:
        if conversation.is_closing and conversation.finished_ms:
            last_lines(self._state)  # clears away the old ones
            with contextlib.closing(RecordFile(str(self._state / "ended" / conversation.id))) as last:
                last.write(asdict(conversation))
        self._file.write(asdict(replace(self._app, conversation=conversation)))

    def mend(self) -> None:
        self._file.mend()

    def remove(self) -> None:
        _remove(self._stem, self._app)
        self._file.close()


def entry_stem(state: Path, app: App) -> str:
    return str(state / "apps" / Path(app.socket).stem)


def last_lines(state: Path) -> list[LiveConversation]:
    """A host may finish and exit between two looks at the registry, so its last line stays for a while."""
    lines = []
    for path in state.glob("ended/*.json"):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            if time.time() - path.stat().st_mtime > _SECONDS_LAST_LINES_STAY:
                path.unlink()
            else:
                lines.append(_known(json.loads(path.read_bytes())))
    return lines


def running_apps(state: Path) -> list[App]:
    """On the way, removes the entry and the socket of each app that was killed."""
    apps = []
    for path in sorted(state.glob("apps/*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            fields, stem = json.loads(path.read_bytes()), str(path.with_suffix(""))
            app = App(
                fields["socket"],
                fields["project"],
                fields["pid"],
                _known(line) if (line := fields.get("conversation")) else None,
            )
            if is_held(stem):
                apps.append(app)
            else:
                _remove(stem, app)
    return apps


def live_conversations(state: Path) -> list[LiveConversation]:
    """Those that wait for the person first."""
    lines = [line for app in running_apps(state) if (line := app.conversation) and not line.is_closing]
    return sorted(lines, key=lambda line: (line.status != "waiting", line.status == "idle", -line.started_ms))


def _known(fields: dict[str, Any]) -> LiveConversation:
    """A host of another version may say more."""
    known = {name: value for name, value in fields.items() if name in LiveConversation.__dataclass_fields__}
    return LiveConversation(**{**known, "lines_changed": tuple(known["lines_changed"])})


def _remove(stem: str, app: App) -> None:
    for suffix in (".json", ".lock", ".new"):
        with contextlib.suppress(OSError):
            os.unlink(stem + suffix)
    with contextlib.suppress(OSError):
        if Path(app.socket).is_socket():
            os.unlink(app.socket)


def enclosing_project() -> Folders:
    """The nearest folder, from the current one upwards, in which CodeWave runs or has sessions."""
    try:
        here = Folders.of(Path.cwd())
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists.", "Change to the project's folder.") from None
    open_projects = {app.project for app in running_apps(here.state)}
    upwards = (Folders(path, here.settings, here.state) for path in (here.project, *here.project.parents))
    return next((f for f in upwards if str(f.project) in open_projects or f.sessions.is_dir()), here)
