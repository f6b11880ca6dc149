"""The one line that says what the agent is doing, and which key would help."""

import math
import os
import time

from textual.content import Content
from textual.reactive import reactive
from textual.timer import Timer
from textual.widget import Widget

from codewave.events import AgentStatus, Retrying
from codewave.tui.keymap import Keymap
from codewave.tui.text import one_line


class ActivityLine(Widget):
    DEFAULT_CSS = """
    ActivityLine { height: 1; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    status: reactive[AgentStatus] = reactive[AgentStatus]("idle")
    releasable = reactive(False)
    retrying: reactive[Retrying | None] = reactive(None)
    approvals = reactive("")
    asking = reactive(0)  # How many questions wait, while one of them is on screen.
    remark = reactive("")
    browsing = reactive(False)

    def __init__(self, keymap: Keymap) -> None:
        super().__init__()
        self._keymap = keymap
        self._retry_at = 0.0
        self._countdown: Timer | None = None

    def watch_retrying(self, retrying: Retrying | None) -> None:
        if self._countdown:
            self._countdown.stop()
            self._countdown = None
        if retrying:
            self._retry_at = time.monotonic() + retrying.seconds
            self._countdown = self.set_interval(0.25, self.refresh, repeat=math.ceil(retrying.seconds * 4))

    def render(self) -> Content:
        parts = []
        if self.remark:
            parts.append(Content(self.remark))
        if self.approvals:
            parts.append(
                Content.styled(f"? {self._hint('approvals', 'Review')} · {self.approvals}", "$warning")
            )
        elif self.asking:
            more = f"? {self.asking - 1} more after this one"
            parts += [Content.styled(more, "$warning")] * (self.asking > 1)
        elif self.status == "terminating":
            parts.append(Content.styled("■ Cancelled", "$warning"))
        elif self.retrying:
            parts.append(Content.styled(self._retry_text(self.retrying), "$warning"))
        elif self.status == "running":
            parts.append(Content.assemble(("● ", "$primary"), ("Working…", "$text-muted")))
        if self.releasable:
            parts.append(Content.styled(self._hint("background", "Background"), "bold $primary"))
            if "TMUX" in os.environ and self._keymap.label("background") == "Ctrl-B":
                parts[-1] += Content.styled(" (press it twice in tmux)", "$text-muted")
        if self.browsing:
            keys = f"↑↓ move · Enter fold · c copy · o open link · {self._keymap.label('browse')} back"
            parts.append(Content.styled(keys, "$text-muted"))
        return Content("   ").join(parts)

    def _hint(self, action: str, verb: str) -> str:
        return f"[{self._keymap.label(action)}] {verb}"

    def _retry_text(self, retry: Retrying) -> str:
        left = math.ceil(self._retry_at - time.monotonic())
        when = f"in {left}s" if left > 0 else "now"
        return f"↻ Retrying {when} ({retry.attempt} of {retry.limit}): {one_line(retry.reason[:300])}"
