"""How a server's questions and a login reach the person."""

import os
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping

from codewave.base.values import dataclass
from codewave.events import Choices, Option

OPEN = Option("Open it in my browser")


@dataclass(frozen=True)
class Person:
    """`ask` gives None if they decline, and raises `Denied` if nobody is there."""

    ask: Callable[[str, Choices], Awaitable[tuple[str, ...] | None]]
    environment: Callable[[], Mapping[str, str]]

    @property
    def has_browser(self) -> bool:
        """Without a desktop, Python would start a text browser, which has no terminal here."""
        environment = self.environment()
        is_at_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in environment
        return is_at_a_mac or any(map(environment.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))

    def open(self, url: str) -> None:
        """In a process of its own, since a browser may print, and may run until the person closes it."""
        command = [sys.executable, "-I", "-m", "webbrowser", "-t", url]
        environment, nowhere = self.environment(), subprocess.DEVNULL

        def run() -> None:
            subprocess.call(
                command,
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
                cwd=os.sep,
                env=environment,
                start_new_session=True,
            )

        threading.Thread(target=run, name="browser", daemon=True).start()
