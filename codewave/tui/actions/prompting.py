"""Sending, steering, recalling and stopping."""

from typing import TYPE_CHECKING

from codewave.commands.table import parse

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


async def submit(app: "CodeWaveApp", _: str) -> None:
    await _submit(app, steer=False)


async def steer(app: "CodeWaveApp", text: str) -> None:
    if text:
        await app.link.send(text, steer=True)
    else:
        await _submit(app, steer=True)


def newline(app: "CodeWaveApp", _: str) -> None:
    app.composer.box.type("\n")


async def up(app: "CodeWaveApp", _: str) -> None:
    box = app.composer.box
    if not box.navigator.is_first_wrapped_line(box.cursor_location):
        box.action_cursor_up()
    elif not await app.link.take_back():
        app.composer.recall(app.composer.history.earlier(box.value))


def down(app: "CodeWaveApp", _: str) -> None:
    box = app.composer.box
    if box.navigator.is_last_wrapped_line(box.cursor_location):
        app.composer.recall(app.composer.history.later())
    else:
        box.action_cursor_down()


def cancel(app: "CodeWaveApp", _: str) -> None:
    app.composer.box.take_focus()
    app.link.cancel()


def interrupt(app: "CodeWaveApp", _: str) -> None:
    activity = app.composer.activity
    again = f"Press {app.keymap.label('interrupt')} again to quit."
    if activity.remark == again:
        activity.remark = ""
        app.lifetime.quit()
        return
    if app.composer.box.text:
        app.composer.clear()
    else:
        app.link.cancel()
    activity.remark = again


async def _submit(app: "CodeWaveApp", *, steer: bool) -> None:
    """A line that is refused stays in the box."""
    line = app.composer.box.value
    if not line.strip() or line.strip() == "!":
        return
    if invocation := parse(line):
        app.composer.clear()
        await app.perform(invocation.command.name, invocation.argument)
        return
    if line.startswith("!"):
        app.run_reported(app.link.conversation.run_command(line[1:].strip()))
    else:
        await app.link.send(line.rstrip(), steer=steer)
    app.composer.clear()
    app.chat.follow()
