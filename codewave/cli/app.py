"""Starts the full-screen app, and beside it the host of its first conversation."""

import os
from typing import TYPE_CHECKING, Any

from codewave.cli.early_prompt import EarlyPrompt

if TYPE_CHECKING:
    from codewave.protocol.client import Opener


def run_screen(folder: str, flags: dict[str, Any], *, pick_session: bool = False) -> int:
    with EarlyPrompt.start() as early:
        from codewave.host.starting import start_host

        # It loads on another core meanwhile, and opens nothing until the folder's trust is settled.
        spare = [start_host()] if os.isatty(0) and os.isatty(1) else []

        def make_opener() -> "Opener":
            from codewave.host.opener import HostOpener

            return HostOpener(folder, flags, lambda: spare.pop() if spare else start_host())

        from codewave.tui.launch import run_app

        return run_app(folder, flags, make_opener, early.finish, pick_session)
