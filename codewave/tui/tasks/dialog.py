"""The dialog behind `/tasks` and `codewave tasks`: its keys, and the way from list to detail to step."""

from collections.abc import Awaitable, Sequence
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.protocol.tasks import TaskSource
from codewave.records import BackgroundTask, WorkflowStep
from codewave.tui.clipboard import copy_text
from codewave.tui.tasks.describe import brief
from codewave.tui.tasks.detail import TaskDetail
from codewave.tui.tasks.keys import KEYS, KeyBar, task_offers
from codewave.tui.tasks.listing import TaskList
from codewave.tui.tasks.log_view import LogView, OpenLocation
from codewave.tui.tasks.query_box import QueryBox
from codewave.tui.tasks.table import Table


@dataclass(frozen=True)
class AskAbout:
    task: BackgroundTask


class TasksDialog(ModalScreen[AskAbout | OpenLocation | None]):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    DEFAULT_CSS = """
    TasksDialog {
        align: center middle;
        overflow: hidden;
        #frame {
            height: auto;
            max-width: 160;
            background: $surface;
            border: round $primary;
            border-title-style: bold;
            border-subtitle-color: $text-muted;
        }
        #frame.-detail { height: 100%; max-width: 100%; }
        #note { padding: 0 2; color: $text-warning; }
        #message { min-height: 1; max-height: 3; padding: 0 2; }
        &.-wide #frame { width: 92%; }
        &.-wide KeyBar { layout: horizontal; }
        &.-tall #frame { padding: 1 0; }
        &.-tall #frame.-detail { height: 92%; }
        &.-tall OutputPane { margin-top: 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS.values(),
        Binding("O", "pick(1)", priority=True),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(
        self,
        source: TaskSource,
        *,
        note: str = "",
        open_id: str | None = None,
        can_ask: bool = True,
        can_open: bool = True,
    ) -> None:
        """`can_ask` and `can_open` say whether the host acts on `AskAbout` and `OpenLocation`."""
        super().__init__()
        self._source, self._note, self._can_ask = source, note, can_ask
        self._tasks: dict[str, BackgroundTask] = {}
        self._open_id, self._step_id = open_id, ""
        self._select = open_id
        self._list = TaskList()
        self._detail = TaskDetail(source, can_open=can_open)
        self._message = Static(id="message")
        self._keys = KeyBar()
        self._frame = Vertical(id="frame")

    def compose(self) -> ComposeResult:
        with self._frame:
            if self._note:
                yield Static(Content(self._note), id="note")
            yield from (self._list, self._detail, self._message, self._keys)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(1, self._tick, pause=True)
        self._show_keys()
        self.run_worker(self._attempt(self._watch()))

    def on_resize(self, event: events.Resize) -> None:
        # Inside a frame of automatic height, Textual heeds only a limit that is given in rows.
        self._list.table.styles.max_height = max(2, min(event.size.height - 10, event.size.height * 2 // 3))

    async def _watch(self) -> None:
        async for tasks in self._source.watch():
            if self._is_open:
                self._receive(tasks)

    def _receive(self, tasks: Sequence[BackgroundTask]) -> None:
        running = [task for task in tasks if task.running]
        if tasks and not self._tasks:
            self._select = self._select or (running or tasks)[-1].id
        self._tasks = {task.id: task for task in tasks}
        self._list.show(tasks, self._select)
        if self._select in self._tasks:
            self._select = None
        self._frame.border_subtitle = f"{len(running)} running of {len(tasks)}" if tasks else ""
        (self._ticker.resume if running else self._ticker.pause)()
        if self._open_id and self._open_id not in self._tasks:
            missing, self._select = self._open_id, None
            self._go(None)
            self._say(f"Task {missing} was not found.", "$error")
        self._show()

    @property
    def _is_open(self) -> bool:
        """A closing screen loses its widgets first, and its workers, timers and messages only later."""
        return self.app.is_running and self in self.app.screen_stack

    @property
    def _current(self) -> BackgroundTask | None:
        return self._tasks.get(self._open_id) if self._open_id else self._list.table.chosen

    @property
    def _step(self) -> WorkflowStep | None:
        steps = self._current.steps if self._current else ()
        return next((step for step in steps if step.id == self._step_id), None)

    @property
    def _query_box(self) -> QueryBox:
        return self._detail.output.search if self._open_id else self._list.filter

    def _go(self, task_id: str | None, step_id: str = "") -> None:
        self._open_id, self._step_id = task_id, step_id
        self._detail.clear()
        self._say("")
        self._show()
        self._return_focus()

    def _show(self) -> None:
        opened, step = self._current if self._open_id else None, self._step
        self._list.display, self._detail.display = opened is None, opened is not None
        self._frame.set_class(opened is not None, "-detail")
        title = "Background tasks"
        if opened:
            self._detail.show(opened, step)
            title = f"{opened.type} {opened.id} · " + (f"step {step.id}" if step else opened.title)
        self._frame.border_title = Content(brief(title))
        if self.focused is None or not self.focused.display:
            self._return_focus()
        self._show_keys()

    def _tick(self) -> None:
        self._list.table.refresh()
        if self._open_id and self._is_open:
            self._show()

    def _return_focus(self) -> None:
        self.set_focus(self._detail.main if self._open_id else self._list.table)

    def _offers(self) -> dict[str, str]:
        """The actions that are possible now, with their labels."""
        task, output = self._current, self._detail.output
        if self.focused is self._detail.keyboard:
            return {"back": "Stop typing"}
        if isinstance(self.focused, Input):
            return {"open": "Search" if self._open_id else "Apply", "back": "Cancel"}
        offers = task_offers(task, self._step, can_ask=self._can_ask) if task else {}
        if not self._open_id:
            offers["back"] = "Clear filter" if self._list.filter.display else "Close"
            return offers | ({"find": "Filter"} if self._tasks else {}) | ({"open": "Detail"} if task else {})
        offers |= {"find": "Search", "back": "Back"}
        if self.focused is self._detail.steps:
            offers["open"] = "Step's log"
        elif output.view.picked:
            offers["open"] = "Open file"
        if output.view.has_locations:
            offers["pick"] = "Pick another" if output.view.picked else "Pick a path:line"
        if output.view.paused:
            offers["follow"] = "Follow" if task and task.running and output.tail.display else "To the end"
        return offers

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in KEYS or action in self._offers()

    @on(Table.Moved)
    @on(LogView.Changed)
    @on(Input.Changed)
    @on(events.DescendantFocus)
    @on(events.ScreenResume)
    def _show_keys(self) -> None:
        if self._is_open:
            self._keys.show(self._offers())

    async def on_chooser_clicked(self, event: Table.Clicked) -> None:
        if event.times > 1:
            await self.action_open()

    async def action_open(self) -> None:
        if isinstance(self.focused, Input):
            await self._query_box.settle()
            (self._detail.output.find if self._open_id else self._list.apply_filter)()
            self._return_focus()
        elif self.focused is self._detail.steps and (step := self._detail.steps.chosen):
            self._go(self._open_id, step.id)
        elif self._open_id:
            self.dismiss(self._detail.output.view.picked)
        elif self._current:
            self._go(self._current.id)

    async def action_back(self) -> None:
        await self._query_box.settle()
        output = self._detail.output
        if self.focused is self._detail.keyboard:
            self._detail.keyboard.display = False
        elif self._open_id and output.view.picked:
            output.view.resume()
        elif output.search.display:
            output.close_search()
        elif self._open_id:
            self._go(self._open_id if self._step_id else None)
        elif self._list.filter.display:
            self._list.filter.close()
            self._list.apply_filter()
        else:
            self.dismiss()
            return
        self._return_focus()

    def action_find(self) -> None:
        self._query_box.open()

    def action_move(self, rows: int) -> None:
        """The arrows work on the list while the filter has the keys."""
        if not self._open_id:
            self._list.table.action_move(rows)

    def action_pick(self, step: int = -1) -> None:
        view = self._detail.output.view
        view.pick(step)
        self.set_focus(view)

    def action_follow(self) -> None:
        self._detail.output.view.resume()

    def on_log_view_location_clicked(self, event: LogView.LocationClicked) -> None:
        self.dismiss(event.location)

    def action_ask(self) -> None:
        if task := self._current:
            self.dismiss(AskAbout(task))

    def action_copy(self) -> None:
        if (subject := self._step or self._current) and subject.output_path:
            copy_text(self.app, subject.output_path)
            self._say("Copied the log's path.")

    def action_type(self) -> None:
        if task := self._current:
            if not self._open_id:
                self._go(task.id)
            self._detail.output.close_search()
            self._detail.output.tail.resume()
            self._detail.keyboard.open(lambda text: self._attempt(self._source.send_input(task.id, text)))

    def action_stop(self) -> None:
        if task := self._current:
            self._say(f"Stopping {task.id}…")
            self._request(self._source.stop(task.id), f"Stopped {task.id}.")

    def action_keep(self) -> None:
        if task := self._current:
            fate = "ends when CodeWave exits" if task.keep else "runs on after CodeWave exits"
            self._request(self._source.set_keep(task.id, not task.keep), f"{task.id} {fate}.")

    def action_again(self) -> None:
        if task := self._current:
            self._request(self._run_again(task), f"Started {task.id} again.")

    async def _run_again(self, task: BackgroundTask) -> None:
        started = await self._source.run_again(task.id)
        if self._is_open:
            self._select = started.id
            self._tasks.setdefault(started.id, started)
            self._receive(list(self._tasks.values()))
            if self._open_id == task.id:
                self._go(started.id)

    def _request(self, work: Awaitable[None], done: str) -> None:
        # The app owns the worker, so that closing the dialog does not abandon a stop halfway.
        self.app.run_worker(self._attempt(work, done))

    async def _attempt(self, work: Awaitable[None], done: str = "") -> None:
        app = self.app
        try:
            await work
        except CodeWaveError as error:
            if self._is_open:
                self._say(str(error), "$error")
            else:
                app.notify(brief(str(error)), severity="error", markup=False)
        else:
            if done and self._is_open:
                self._say(done)

    def _say(self, text: str, colour: str = "$text-muted") -> None:
        self._message.update(Content.styled(brief(text), colour))
