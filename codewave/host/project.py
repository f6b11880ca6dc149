"""Which project a terminal is in."""

from pathlib import Path

from codewave.config import Folders
from codewave.errors import UsageError
from codewave.host.registry import running_apps


def enclosing_project() -> Folders:
    """The nearest folder, from the current one upwards, in which CodeWave runs or has sessions."""
    try:
        here = Folders.of(Path.cwd())
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists.", "Change to the project's folder.") from None
    open_projects = {app.project for app in running_apps(here.state)}
    upwards = (Folders(path, here.settings, here.state) for path in (here.project, *here.project.parents))
    return next((f for f in upwards if str(f.project) in open_projects or f.sessions.is_dir()), here)
