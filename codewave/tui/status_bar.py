"""The last line of the screen: the conversation's facts, and the keys that matter now."""

import asyncio
import subprocess
from pathlib import Path

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from codewave.tui.keymap import Keymap
from codewave.tui.text import counted, one_line

NEARLY_FULL = 0.7
_MODE_STYLES = {"default": "", "bypass": "bold $error"}


class StatusBar(Widget):
    DEFAULT_CSS = "StatusBar { height: 1; padding: 0 2; color: $text-muted; text-wrap: nowrap; }"

    model = reactive("")
    mode = reactive("default")
    running_tasks = reactive(0)
    context_tokens = reactive(0)
    context_window = reactive(0)
    dollars = reactive(0.0)
    branch = reactive("")
    busy = reactive(False)

    def __init__(self, project: Path, keymap: Keymap) -> None:
        super().__init__()
        self._project = project
        self._keymap = keymap

    def watch_busy(self, busy: bool) -> None:
        if not busy:
            self.run_worker(self._read_branch())

    def render(self) -> Content:
        hints = ("cancel", "steer") if self.busy else ("tasks", "help")
        keys = Content("  ").join(
            Content.assemble((self._keymap.label(action), "$foreground"), f" {action}") for action in hints
        )
        room = max(0, self.size.width - keys.cell_length - 2)
        return self._facts(room).truncate(room, ellipsis=True, pad=True) + "  " + keys

    def _facts(self, room: int) -> Content:
        """The least important are left out first where they do not all fit."""
        tasks = f"{counted(self.running_tasks, 'task')} running"
        facts = [
            Content.styled(self.mode, _MODE_STYLES.get(self.mode, "bold $primary")),
            Content.styled(tasks if self.running_tasks else "", "$primary"),
            Content(one_line(self.model) or "no model"),
            self._context_used(),
            Content(f"${self.dollars:.2f}" if self.dollars else ""),
            Content(one_line(self.branch)),
        ]
        facts = [fact for fact in facts if fact]
        while len(facts) > 3 and Content(" · ").join(facts).cell_length > room:
            facts.pop()
        return Content(" · ").join(facts)

    def _context_used(self) -> Content:
        if not self.context_tokens:
            return Content()
        share = self.context_tokens / self.context_window if self.context_window else None
        text = f"{self.context_tokens / 1000:.1f}k context" + ("" if share is None else f" ({share:.0%})")
        return Content.styled(text, "$warning" if share and share >= NEARLY_FULL else "")

    async def _read_branch(self) -> None:
        self.branch = await asyncio.to_thread(_branch, self._project)


def _branch(project: Path) -> str:
    try:
        command = ["git", "branch", "--show-current"]
        done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip()
