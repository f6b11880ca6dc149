"""Asks git about the project, and changes nothing."""

import os
import subprocess
from pathlib import Path

GIT_SECONDS = 5


def ask_git(folder: Path, *arguments: str) -> str:
    """Blocks. Empty where there is no git, no repository, or no answer in time."""
    # Looking must neither write the index nor start the repository's own monitor program.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout)
