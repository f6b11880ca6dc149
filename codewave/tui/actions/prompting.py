"""Sending, steering, recalling and stopping."""

from typing import TYPE_CHECKING

from codewave.protocol.slash import COMMANDS, parse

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
    app.panes.leave()
    app.link.cancel()


async def interrupt(app: "CodeWaveApp", _: str) -> None:
    activity = app.composer.activity
    again = f"Press {app.keymap.label('interrupt')} again to quit."
    if activity.remark == again:
        activity.remark = ""
        await app.lifetime.quit()
        return
    activity.remark = again
    if app.panes.in_use == "editor":  # There the key means copy, also when nothing is selected.
        return
    if app.composer.box.text:
        app.composer.clear()
    else:
        app.link.cancel()


async def _submit(app: "CodeWaveApp", *, steer: bool) -> None:
    """A line that is refused stays in the box."""
    line = app.composer.box.value
    if not line.strip() or line.strip() == "!":
        return
    invocation = parse(line, app.link.own_commands)
    if invocation and invocation.command.name in COMMANDS:
        app.composer.clear()
        await app.perform(invocation.command.name, invocation.argument)
        return
    if invocation:
        own = app.link.conversation.prompt_commands[invocation.command.name]
        await app.link.send(own.expand(invocation.argument), steer=steer)
    elif line.startswith("!"):
        app.run_reported(app.link.conversation.run_command(line[1:].strip()))
    else:
        await app.link.send(line.rstrip(), steer=steer)
    app.composer.clear()
    app.chat.follow()
