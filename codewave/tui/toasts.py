"""News that reaches the person at once: a toast, and a signal if the terminal is not in front."""

import os
import time
from collections import deque
from typing import TYPE_CHECKING

from textual.notifications import SeverityLevel

from codewave.records import Notice
from codewave.tui.driver import write_to_terminal
from codewave.tui.text import log_text, notice_colour, notice_headline, one_line

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

MAX_AT_ONCE = 6
MAX_TAIL_LINES = 3
MAX_TAIL_COLUMNS = 120
# Textual draws its "information" toasts in the theme's success colour.
_SEVERITIES: dict[str, SeverityLevel] = {"error": "error", "warning": "warning"}


class Toasts:
    """A burst of notices would bury the screen, so those beyond a few are only counted."""

    def __init__(self, app: "CodeWaveApp") -> None:
        self._app = app
        self._shown_at: deque[float] = deque(maxlen=MAX_AT_ONCE)
        self._left_out = 0

    def announce(self, notice: Notice) -> None:
        now = time.monotonic()
        if len(self._shown_at) == MAX_AT_ONCE and now - self._shown_at[0] < self._app.NOTIFICATION_TIMEOUT:
            self._left_out += 1
            self._app.composer.activity.remark = f"News of {self._left_out} more in /tasks."
        else:
            self._left_out = 0
            self._shown_at.append(now)
            _toast(self._app, notice)


def _toast(app: "CodeWaveApp", notice: Notice) -> None:
    headline, tail = notice_headline(notice), ""
    if notice.task.status == "failed":
        tail = notice.error_tail or notice.task.reason or notice.detail
    elif notice.task.running:
        tail = notice.detail
    lines = [line for line in log_text(tail[-4000:]).plain.split("\n") if line.strip()][-MAX_TAIL_LINES:]
    body = "\n".join(line[:MAX_TAIL_COLUMNS] for line in lines)
    severity = _SEVERITIES.get(notice_colour(notice), "information")
    app.notify(body or f"Task {notice.task.id}", title=headline, severity=severity, markup=False)
    call_attention(app, headline)


def call_attention(app: "CodeWaveApp", text: str) -> None:
    how = app.workspace.settings.attention
    if app.app_focus or how == "off":
        return
    # tmux passes no notification on, but it marks the window that rang.
    if how == "notification" and "TMUX" not in os.environ:
        write_to_terminal(app, f"\x1b]9;CodeWave: {one_line(text)}\x1b\\")
    app.bell()
