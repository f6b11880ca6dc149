"""The running tasks, each with its last line of output."""

import asyncio
import contextlib
from collections.abc import Sequence

from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

from codewave.files.logs import read_tail
from codewave.records import BackgroundTask
from codewave.tui.text import log_text, one_line

SECONDS_BETWEEN_READS = 1.0
TAIL_BYTES = 2000
MAX_TITLE_COLUMNS = 32
_WAITS = {"slot": "needs a slot", "approval": "needs approval", "input": "needs input"}


class TaskStrip(Widget):
    DEFAULT_CSS = """
    TaskStrip { display: none; height: auto; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._tasks: Sequence[BackgroundTask] = ()
        self._last_lines: dict[str, str] = {}
        self._timer: Timer | None = None

    def show(self, running: Sequence[BackgroundTask]) -> None:
        if not (running or self._tasks):
            return
        self._tasks = running
        self.display = bool(running)
        self.refresh(layout=True)
        if running and not self._timer:
            self._timer = self.set_interval(SECONDS_BETWEEN_READS, self._read)
            self.call_later(self._read)
        elif self._timer and not running:
            self._timer.stop()
            self._timer = None

    def render(self) -> Content:
        tasks = self._newest()
        titles = [Content(one_line(task.title[:200])) for task in tasks]
        width = min(MAX_TITLE_COLUMNS, max((title.cell_length for title in titles), default=0))
        rows = [
            Content.assemble(
                ("? ", "$warning") if task.waiting_for else ("● ", "$primary"),
                title.truncate(width, ellipsis=True, pad=True),
                (f"  {_WAITS[task.waiting_for]}" if task.waiting_for else "", "$warning"),
                (f"  {task.machine_state}" if task.machine_state else "", "$warning"),
                (f"  {self._last_lines.get(task.id, '')}", "$text-muted"),
            )
            for task, title in zip(tasks, titles, strict=True)
        ]
        if more := len(self._tasks) - len(tasks):
            rows.append(Content.styled(f"  and {more} more in /tasks", "$text-muted"))
        return Content("\n").join(rows)

    def _newest(self) -> Sequence[BackgroundTask]:
        rows = max(2, self.app.size.height // 12)
        return self._tasks if len(self._tasks) <= rows else self._tasks[1 - rows :]

    async def _read(self) -> None:
        tasks = self._newest()
        lines = await asyncio.to_thread(lambda: {task.id: _last_line(task.output_path) for task in tasks})
        if lines != self._last_lines:
            self._last_lines = lines
            self.refresh()


def _last_line(path: str) -> str:
    with contextlib.suppress(OSError):
        for raw in reversed(read_tail(path, TAIL_BYTES).split("\n")):
            if text := log_text(raw).plain.strip():
                return text
    return ""
