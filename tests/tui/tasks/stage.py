"""Tasks held in memory, an app to show them in, and a way to read its screen."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from textual import events
from textual.app import App

from codewave.base.concurrency import Changes
from codewave.errors import TaskError
from codewave.protocol.tasks import TaskOutput
from codewave.records import BackgroundTask, now_ms
from codewave.tui.tasks.dialog import TasksDialog
from codewave.tui.themes import load_themes, match_log_colours
from tests.support.screen import shows
from tests.support.waiting import until


def task(id, ago=5, lasted=None, **fields):
    start = now_ms() - int(ago * 1000)
    end = None if lasted is None else start + int(lasted * 1000)
    fields = {"type": "shell", "output_path": f"/state/codewave/tasks/{id}/output.log", **fields}
    return BackgroundTask(id=id, start_time=start, end_time=end, **fields)


class MemorySource:
    def __init__(self, *tasks, **outputs):
        self.tasks = {task.id: task for task in tasks}
        self.outputs = {
            id: TaskOutput(text) if isinstance(text, str) else text for id, text in outputs.items()
        }
        self.reads = 0
        self.watchers = 0
        self.typed = ""
        self.refusal = None
        self._changes = Changes()

    def put(self, *tasks):
        self.tasks = self.tasks | {task.id: task for task in tasks}
        self._changes.announce()

    def change(self, id, **fields):
        self.put(self.tasks[id].model_copy(update=fields))

    def remove(self, id):
        self.tasks = {key: task for key, task in self.tasks.items() if key != id}
        self._changes.announce()

    async def watch(self):
        self.watchers += 1
        try:
            while True:
                seen = self.tasks
                yield list(seen.values())
                await self._changes.until(lambda seen=seen: self.tasks is not seen)
        finally:
            self.watchers -= 1

    async def output(self, task_id):
        self.reads += 1
        return self.outputs.get(task_id, TaskOutput(""))

    async def stop(self, task_id):
        if self.refusal:
            raise TaskError(self.refusal)
        self.change(task_id, status="killed", stopped_by="user", end_time=now_ms())

    async def set_keep(self, task_id, keep):
        self.change(task_id, keep=keep)

    async def send_input(self, task_id, text):
        await asyncio.sleep(0)
        self.typed += text

    async def run_again(self, task_id):
        self.put(again := task(f"{task_id}-again", command=self.tasks[task_id].command))
        return again


class Stage(App):
    TITLE = "CodeWave"
    # The screen beneath is empty, and whether it was drawn first would change the picture's styles.
    CSS = "TasksDialog { background: $background; }"

    def __init__(self, source, home, theme="dark", **options):
        super().__init__()
        for each in load_themes(home)[0]:
            self.register_theme(each)
        self.theme = theme
        self.animation_level = "none"
        self.dialog = TasksDialog(source, **options)
        self.results = []

    def on_mount(self):
        match_log_colours(self)
        self.push_screen(self.dialog, self.results.append)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def sees(app, *texts, without=None):
    def shown():
        screen = screen_text(app)
        return all(shows(screen, text) for text in texts) and not (without and shows(screen, without))

    try:
        await until(shown)
    except AssertionError:
        raise AssertionError(f"wanted {texts} without {without!r} in:\n{screen_text(app)}") from None


def type_ahead(app, *keys):
    """Delivers keys in one burst, as a fast typist's terminal does."""
    for key in keys:
        app.post_message(events.Key({"/": "slash"}.get(key, key), key if len(key) == 1 else None))


@asynccontextmanager
async def staged(source, home, size=(80, 24), **options):
    """Gives the app and a function that presses keys."""
    app = Stage(source, home, **options)
    async with app.run_test(size=size, notifications=True) as pilot:
        await sees(app, "Esc")
        app.pilot = pilot
        yield app, partial(type_ahead, app)
        # Textual fails on a key that is still bubbling up when the test tears the screens down.
        await pilot.pause()
