"""One project's sandbox. Its methods block, so call them in a thread."""

import os
import platform
import shutil
import sys
import threading
from pathlib import Path

from codewave.base.confinement import Confinement
from codewave.base.locks import make_private_folder
from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.permissions.sandbox import bubblewrap, probe, seatbelt
from codewave.permissions.sandbox.layout import Planner
from codewave.permissions.sandbox.reach import Reach
from codewave.permissions.sandbox.system_calls import system_call_filter

_INSTALL = "Install bubblewrap, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
_APPARMOR = (
    "Ubuntu's AppArmor keeps bubblewrap from making a user namespace. Give /usr/bin/bwrap a profile with "
    "`userns,` in it; the manual's page on the sandbox has one."
)
_CONTAINER = (
    "This container must allow user namespaces: start it with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)
_NAMESPACES = "Allow user namespaces: see the sysctl user.max_user_namespaces, or the container's options."
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")


class Sandbox:
    def __init__(self, folders: Folders, settings: Settings) -> None:
        self._folders = folders
        self._planner = Planner(folders, settings.sandbox)
        self._confine = seatbelt.confine if sys.platform == "darwin" else bubblewrap.confine
        self._program = ""
        self._refusal: str | None = None
        self._probing = threading.Lock()

    def refusal(self, again: bool = False) -> str:
        """Empty once a probe has proven the sandbox; else cause and remedy. `again` retries a failure."""
        with self._probing:
            if self._refusal is None or (again and self._refusal):
                self._refusal = self._probe()
            return self._refusal

    def confine(self, reach: Reach) -> Confinement:
        """Raises a `UsageError` rather than give a sandbox that might not hold."""
        if refusal := self.refusal():
            raise UsageError(refusal)
        try:
            own = os.path.realpath(self._folders.state / "sandbox" / self._folders.sessions.name)
            make_private_folder(f"{own}/tmp")
            if not os.access(f"{own}/tmp", os.R_OK | os.W_OK | os.X_OK):  # A command closed it.
                os.chmod(f"{own}/tmp", 0o700)
            layout = self._planner.plan(reach)
            confinement = self._confine(self._program, layout, own, reach.network)
        except OSError as error:
            cause = f"The sandbox cannot use {error.filename or 'its folder'}: {error.strerror}."
            raise UsageError(cause, "Check its permissions and the free space.") from None
        project = f"{os.path.realpath(reach.project)}/"
        hidden = sorted(path.removeprefix(project) for path in layout.hidden if path.startswith(project))
        return confinement._replace(hidden=hidden)

    def _probe(self) -> str:
        if sys.platform == "darwin":
            self._program = seatbelt.PROGRAM
        elif not system_call_filter():
            return f"The sandbox does not work on {platform.machine()}. It needs x86-64 or ARM64."
        elif not (program := self._find_bubblewrap()):
            return f"The sandbox needs bubblewrap, which is not installed. {_INSTALL}"
        else:
            self._program = program
        try:
            fault = probe.fault(lambda layout, own: self._confine(self._program, layout, own, False))
        except OSError as error:
            fault = str(error)
        return f"The sandbox does not work here: {fault}. {_remedy()}" if fault else ""

    def _find_bubblewrap(self) -> str | None:
        """Never the project's own, as in an active virtual environment: a command may have written it."""
        ours = (self._folders.project, self._folders.worktrees)
        folders = [Path(os.path.realpath(name)) for name in os.get_exec_path() if os.path.isabs(name)]
        outside = (str(folder) for folder in folders if not any(map(folder.is_relative_to, ours)))
        return shutil.which("bwrap", path=os.pathsep.join(outside))


def _remedy() -> str:
    if sys.platform == "darwin":
        return "Use another permission mode."
    if any(map(os.path.exists, _CONTAINER_MARKS)):
        return _CONTAINER
    is_restricted = os.access(_APPARMOR_SWITCH, os.R_OK) and _APPARMOR_SWITCH.read_text().strip() == "1"
    return _APPARMOR if is_restricted else _NAMESPACES
