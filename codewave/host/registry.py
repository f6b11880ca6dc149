"""The running apps of one home. Everything here blocks, so call it in a thread.

Sockets live in the temporary folder, which two terminals may not agree on and which homes share.
So each app leaves an entry in its home, and holds that entry's lock for as long as it lives.
"""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from codewave.base.locks import RecordFile, is_held
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.records import LiveConversation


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
        self._app, self._stem = app, str(state / "apps" / Path(app.socket).stem)
        self._file = RecordFile(self._stem)
        self._file.write(asdict(app))

    def list_as(self, conversation: LiveConversation) -> None:
        self._file.write(asdict(replace(self._app, conversation=conversation)))

    def mend(self) -> None:
        self._file.mend()

    def remove(self) -> None:
        _remove(self._stem, self._app)
        self._file.close()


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
