"""News that reaches the person at once: a toast, and a signal if the terminal is not in front."""

import os
import time
from collections import deque
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App
from textual.content import Content
from textual.notifications import SeverityLevel

from codewave.events import ApprovalAsked, Event, Noticed, Recorded
from codewave.protocol.client import Client
from codewave.records import Notice, Reply
from codewave.tui.asking.approval import summary
from codewave.tui.compat.driver import write_to_terminal
from codewave.tui.conversations import Conversations
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.right_of_way import RightOfWay
from codewave.tui.text import log_text, notice_colour, notice_headline, one_line

MAX_AT_ONCE = 6
MAX_ROWS = 3
MAX_TAIL_LINES = MAX_ROWS - 1
# Those of the toast's style, less its edge and padding.
_COLUMNS, _SHARE_OF_SCREEN, _AROUND_TEXT = 64, 0.8, 3
# Textual draws its "information" toasts in the theme's success colour.
_SEVERITIES: dict[str, SeverityLevel] = {"error": "error", "warning": "warning"}


class Toasts:
    """A burst of notices would bury the screen, so those beyond a few are only counted."""

    def __init__(
        self, app: App[Any], conversations: Conversations, way: RightOfWay, line: ActivityLine, attention: str
    ) -> None:
        self._app, self._way, self._line, self._attention = app, way, line, attention
        self._shown_at: deque[float] = deque(maxlen=MAX_AT_ONCE)
        self._left_out = 0
        self._conversations = conversations
        conversations.listeners.append(self._hear)

    def _hear(self, event: Event, client: Client) -> None:
        is_shown = client is self._conversations.shown
        match event:
            case Noticed(notice):
                self._way.give(then=partial(self._announce, notice))
            case Recorded(Reply(calls=calls)) if calls and is_shown:
                self._way.give()
            case ApprovalAsked(request) if is_shown:
                self.call_attention(f"Approval needed: {summary(request)}")

    def _announce(self, notice: Notice) -> None:
        now = time.monotonic()
        if len(self._shown_at) == MAX_AT_ONCE and now - self._shown_at[0] < self._app.NOTIFICATION_TIMEOUT:
            self._left_out += 1
            self._line.remark = f"News of {self._left_out} more in /tasks."
        else:
            self._left_out = 0
            self._shown_at.append(now)
            self._toast(notice)

    def _toast(self, notice: Notice) -> None:
        headline, tail = notice_headline(notice), ""
        if notice.task.status == "failed":
            tail = notice.error_tail or notice.task.reason or notice.detail
        elif notice.task.running:
            tail = notice.detail
        lines = [line for line in log_text(tail[-4000:]).plain.split("\n") if line.strip()][-MAX_TAIL_LINES:]
        room = _room(self._app.size.width)
        body = "\n".join(Content(line).truncate(room, ellipsis=True).plain for line in lines)
        name, bracket, facts = headline.rpartition(" (")
        title = (
            Content(name).truncate(max(8, room - len(bracket + facts)), ellipsis=True).plain + bracket + facts
        )
        severity = _SEVERITIES.get(notice_colour(notice), "information")
        self._app.notify(body or f"Task {notice.task.id}", title=title, severity=severity, markup=False)
        self.call_attention(headline)

    def call_attention(self, text: str) -> None:
        if self._app.app_focus or self._attention == "off":
            return
        # tmux passes no notification on, but it marks the window that rang.
        if self._attention == "notification" and "TMUX" not in os.environ:
            write_to_terminal(self._app, f"\x1b]9;CodeWave: {one_line(text)}\x1b\\")
        self._app.bell()


def abridged(app: App[Any], message: str, has_title: bool) -> str:
    """What does not fit loses its middle, since the remedy comes last."""
    rows, most = Text(message).wrap(app.console, room := _room(app.size.width)), MAX_ROWS - has_title
    if len(rows) <= most:
        return message
    first = Content(f"{rows[0].plain}{rows[1].plain}").truncate(room - 1).plain
    return "\n".join([f"{first}…", *(row.plain.rstrip() for row in rows[1 - most :])])


def _room(screen_width: int) -> int:
    return max(20, min(_COLUMNS, int(screen_width * _SHARE_OF_SCREEN)) - _AROUND_TEXT)
