"""What a task or a step wrote: the live tail, its stderr, and a search of the whole log."""

import asyncio
import contextlib
import io
import threading
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from codewave.base.text import last_lines
from codewave.errors import CodeWaveError
from codewave.files.logs import watching
from codewave.protocol.tasks import TaskOutput
from codewave.tui.tasks.log_view import LogView
from codewave.tui.tasks.query_box import QueryBox
from codewave.tui.tasks.search import Found, pattern_for, search
from codewave.tui.text import counted, log_text, one_line, safe

MAX_LINES = 1000
MAX_CHARACTERS = 64_000
# For a log that is missing, and for file systems that give no events.
SLOW_SECONDS = 1.0
# A flood of output must leave time for keys.
REST_SECONDS = 0.1

Reader = Callable[[], Awaitable[TaskOutput]]


class OutputPane(Vertical):
    DEFAULT_CSS = """
    OutputPane {
        LogView {
            height: 1fr;
            margin-left: 2;
            border-top: solid $foreground 20%;
            border-title-color: $text-muted;
            &:focus { border-title-color: $text-accent; }
        }
        #stderr { display: none; height: auto; max-height: 35%; }
        #found { display: none; }
    }
    """

    def __init__(self, *, can_open: bool) -> None:
        super().__init__()
        self.search = QueryBox("Search", "text to find in the whole log, then Enter")
        self.tail = LogView(can_open=can_open, id="tail")
        self._stderr = LogView(can_open=can_open, id="stderr")
        self._found = LogView(can_open=can_open, id="found")
        self._output: TaskOutput | None = None
        self._path: Path | None = None
        self._live = False

    def compose(self) -> ComposeResult:
        self._stderr.border_title = " stderr "
        yield from (self.search, self.tail, self._stderr, self._found)

    @property
    def view(self) -> LogView:
        """The view that keys act on."""
        if self._found.display:
            return self._found
        return self._stderr if self.screen.focused is self._stderr else self.tail

    def read(self, reader: Reader, path: str | None, *, live: bool) -> None:
        """Shows what `reader` gives: once, or if `live`, again whenever the log at `path` changes."""
        self._path, self._live, self._output = Path(path) if path else None, live, None
        self._follow(reader)

    def clear(self) -> None:
        self.workers.cancel_group(self, "follow")
        self._output = None
        self.close_search()
        self.tail.clear()
        self._stderr.clear()

    def close_search(self) -> None:
        self.workers.cancel_group(self, "search")
        self.search.close()
        self._arrange(searching=False)

    def find(self) -> None:
        """Searches for what the search box holds."""
        if not (query := self.search.input.value):
            self.close_search()
        else:
            self._found.clear()
            self._found.border_title = " Searching… "
            self._arrange(searching=True)
            self._search(query)

    def on_log_view_changed(self) -> None:
        state = "paused" if self.tail.paused else "following" if self._live else ""
        self.tail.border_title = f" Output · {state} " if state else " Output "

    @work(group="follow", exclusive=True)
    async def _follow(self, reader: Reader) -> None:
        if not (self._live and self._path):
            return await self._refresh_output(reader)
        async with watching(self._path, SLOW_SECONDS) as changes:
            while True:
                await self._refresh_output(reader)
                await asyncio.sleep(REST_SECONDS)
                await changes.get()

    async def _refresh_output(self, reader: Reader) -> None:
        try:
            output = await reader()
        except CodeWaveError as error:
            output = TaskOutput(str(error))
        if output != self._output:
            self._output = output
            self.tail.show(partial(_tail_lines, output.text, "No output yet" if self._live else "No output"))
            self._stderr.show(partial(_tail_lines, output.stderr, ""))
            self._arrange(searching=self._found.display)

    def _arrange(self, *, searching: bool) -> None:
        self._found.display, self.tail.display = searching, not searching
        self._stderr.display = not searching and self._output is not None and _has_buried_errors(self._output)

    @work(group="search", exclusive=True)
    async def _search(self, query: str) -> None:
        abandoned = threading.Event()
        try:
            found, where = await asyncio.to_thread(self._find, query, abandoned)
        finally:
            abandoned.set()
        count = counted(found.matches, "matching line")
        self._found.border_title = f" {'The first ' * found.more}{count} in {where} "
        self._found.show(partial(_found_lines, found, query))

    def _find(self, query: str, abandoned: threading.Event) -> tuple[Found, str]:
        with contextlib.suppress(OSError):
            if self._path and self._path.is_file():
                with self._path.open("rb") as log:
                    return search(log, query, abandoned), "the whole log"
        tail = io.BytesIO(self._output.text.encode(errors="replace") if self._output else b"")
        return search(tail, query, abandoned), "the last output; the log cannot be read"


def _has_buried_errors(output: TaskOutput) -> bool:
    """The log has stderr too, so that stands apart only once other output has pushed it out of the tail."""
    last = output.stderr.strip().rpartition("\n")[2]
    return last[-20:] not in last_lines(output.text, MAX_LINES, MAX_CHARACTERS)


def _tail_lines(text: str, if_empty: str) -> list[Text]:
    if not text.strip():
        return [Text.assemble((if_empty, "dim"))]
    return list(log_text(last_lines(text, MAX_LINES, MAX_CHARACTERS)).split("\n", allow_blank=True))


def _found_lines(found: Found, query: str) -> Iterator[Text]:
    if not found.lines:
        yield Text.assemble((f"Nothing matches “{one_line(query)}”", "dim"))
    pattern, digits = pattern_for(safe(query)), len(str(max(found.lines, default=0)))
    for position, (number, line) in enumerate(found.lines.items()):
        if position and number - 1 not in found.lines:
            yield Text()
        text = Text(safe(line))
        text.highlight_regex(pattern, "reverse")
        yield Text.assemble((f"{number:>{digits}}  ", "dim"), text)
