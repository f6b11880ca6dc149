"""The last line of the screen: the conversation's facts, and the keys that matter now."""

import asyncio
from pathlib import Path

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from codewave.files.git import ask_git
from codewave.tui.keymap import Keymap
from codewave.tui.text import counted, one_line

NEARLY_FULL = 0.7
_ROOM_FOR_PANE_KEYS = 140
_MAX_TITLE_COLUMNS = 24
_MODE_STYLES = {"default": "", "auto": "bold $success", "bypass": "bold $error"}


class StatusBar(Widget):
    DEFAULT_CSS = "StatusBar { height: 1; padding: 0 2; color: $text-muted; text-wrap: nowrap; }"

    title = reactive("")
    waiting = reactive(0)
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

    def move_to(self, project: Path) -> None:
        if project != self._project:
            self._project, self.branch = project, ""
            self.check_branch()

    def watch_busy(self, busy: bool) -> None:
        if not busy:
            self.check_branch()

    def check_branch(self) -> None:
        """For moments when it may have changed. A watch on the disk would keep an idle app awake."""
        self.run_worker(self._read_branch(), exclusive=True)

    def render(self) -> Content:
        """Where not all fits, the context is said briefly, then keys are left out, and last of all facts."""
        hints = ["cancel", "steer"] if self.busy else ["tasks", "help"]
        if self.waiting:
            hints[-1] = "sessions"
        if self.size.width >= _ROOM_FOR_PANE_KEYS:
            hints[:0] = ("open", "files", "changes")
        facts = self._facts(briefly=False)

        def room() -> int:
            return max(0, self.size.width - self._keys(hints).cell_length - 2)

        if _joined(facts).cell_length > room():
            facts = self._facts(briefly=True)
        while len(hints) > 1 and _joined(facts).cell_length > room():
            hints.remove("steer" if "steer" in hints else hints[0])
        while len(facts) > 3 and _joined(facts).cell_length > room():
            facts.pop()
        return _joined(facts).truncate(room(), ellipsis=True, pad=True) + "  " + self._keys(hints)

    def _keys(self, actions: list[str]) -> Content:
        return Content("  ").join(
            Content.assemble((self._keymap.label(action), "$foreground"), f" {action}") for action in actions
        )

    def _facts(self, *, briefly: bool) -> list[Content]:
        """The most important first."""
        tasks = f"{counted(self.running_tasks, 'task')} running"
        facts = [
            Content.styled(self.mode, _MODE_STYLES.get(self.mode, "bold $primary")),
            Content.styled(f"{self.waiting} waiting" if self.waiting else "", "bold $warning"),
            Content.styled(one_line(self.title), "$foreground").truncate(_MAX_TITLE_COLUMNS, ellipsis=True),
            Content.styled(tasks if self.running_tasks else "", "$primary"),
            Content(one_line(self.model) or "no model"),
            self._context_used(briefly),
            Content(f"${self.dollars:.2f}" if self.dollars else ""),
            Content(one_line(self.branch)),
        ]
        return [fact for fact in facts if fact]

    def _context_used(self, briefly: bool) -> Content:
        text = f"{self.context_tokens / 1000:.1f}k context" if self.context_tokens else ""
        if not (text and self.context_window):
            return Content(text)
        share = self.context_tokens / self.context_window
        text = f"{share:.0%} context" if briefly else f"{text} ({share:.0%})"
        return Content.styled(text, "$warning" if share >= NEARLY_FULL else "")

    async def _read_branch(self) -> None:
        self.branch = (await asyncio.to_thread(ask_git, self._project, "branch", "--show-current")).strip()


def _joined(facts: list[Content]) -> Content:
    return Content(" · ").join(facts)
