"""Starts the full-screen app, and beside it the host of its first conversation."""

import gc
import os
from typing import TYPE_CHECKING, Any

from codewave.cli.early_prompt import EarlyPrompt
from codewave.errors import UsageError

if TYPE_CHECKING:
    from codewave.protocol.client import Opener


def refuse_dumb_terminal(otherwise: str) -> None:
    """As in Emacs's shell, or an editor's output pane: it would show every escape sequence."""
    if (term := os.environ.get("TERM")) in ("dumb", "unknown") and os.isatty(0) and os.isatty(1):
        raise UsageError(
            f"This terminal cannot show a full screen (TERM={term}).",
            f"If it can, set TERM=xterm-256color. Otherwise {otherwise}",
        )


def run_screen(folder: str, flags: dict[str, Any], *, pick_session: bool = False) -> int:
    refuse_dumb_terminal('use: codewave -p "PROMPT".')
    with EarlyPrompt.start() as early:
        gc.disable()  # Start-up makes little garbage, and collecting it would stall keys.
        from codewave.config import Settings
        from codewave.host.opener import HostOpener
        from codewave.host.starting import fork_host
        from codewave.protocol import codec

        # Both processes need these before the first prompt.
        Settings.model_rebuild()
        codec.prepare(("Snapshot", "Submit", "Recorded", "StatusChanged"))
        host = None
        if os.isatty(0) and os.isatty(1):
            # It loads the rest on another core, and opens nothing until the folder's trust is settled.
            with early.without_thread():
                host = fork_host()

        def make_opener() -> "Opener":
            opener = HostOpener(folder, flags)
            if host:
                opener.launch_ahead(host)
            return opener

        from codewave.tui.launch import run_app

        return run_app(folder, flags, make_opener, early.finish, pick_session)
