"""Background work, and the approvals that it waits for."""

from functools import partial
from typing import TYPE_CHECKING

from codewave.errors import UsageError
from codewave.tui.actions import files
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.text import one_line

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


def background(app: "CodeWaveApp", _: str) -> None:
    app.link.conversation.handle.background()


def approvals(app: "CodeWaveApp", _: str) -> None:
    if not app.approvals.review():
        app.composer.activity.remark = "No approval is waiting."


async def show(app: "CodeWaveApp", task_id: str, note: str = "") -> None:
    from codewave.tui.tasks.dialog import AskAbout, OpenLocation, TasksDialog

    async def closed(wish: object) -> None:
        if isinstance(wish, AskAbout):
            task = wish.task
            app.composer.box.type(f"About the task {task.id} ({one_line(task.title)}, {task.status}): ")
            app.panes.leave()
        elif isinstance(wish, OpenLocation):
            with app.reporting():
                await files.open_location(app, wish.path, wish.line)

    dialog = TasksDialog(app.workspace.tasks, note=note, open_id=task_id or None)
    await app.push_screen(dialog, closed)


async def bashes(app: "CodeWaveApp", _: str) -> None:
    await show(app, "", note="/bashes is deprecated. Use /tasks.")


async def workflow(app: "CodeWaveApp", name: str) -> None:
    if name:
        # Its commands may ask for approval, and the answer needs the keys.
        app.run_reported(_start_workflow(app, name))
    elif names := await app.workspace.workflow_names():
        await app.pick(
            Picker("Start a workflow", [Pick(name, name) for name in names]), partial(app.perform, "workflow")
        )
    else:
        raise UsageError("This project has no saved workflows.", "Save one as .codewave/workflows/NAME.toml.")


async def _start_workflow(app: "CodeWaveApp", name: str) -> None:
    await app.link.conversation.start_workflow(name)
    app.chat.note(f"Started the workflow {name}. /tasks shows its steps.", "info")
