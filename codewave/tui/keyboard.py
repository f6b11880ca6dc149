"""Routes each key, one at a time and in the order typed.

Textual hands a key to a widget's own queue, so there a letter could overtake the Enter before it.
"""

import re
from typing import TYPE_CHECKING

from textual import events

from codewave.tui.actions.table import ACTIONS, OF_EDITOR
from codewave.tui.dialogs.approval import ApprovalDialog
from codewave.tui.dialogs.base import LineInput
from codewave.tui.dialogs.quit import QuitDialog

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

# The kitty key protocol reports these by themselves, also between two presses of Ctrl-C.
_MODIFIER = re.compile(r"(left|right)_(shift|control|alt|super|hyper|meta)")


async def route(app: "CodeWaveApp", event: events.Key | events.Paste) -> bool:
    """Whether the event was dealt with. Any other is left to the focused widget."""
    if event.is_forwarded:
        return False
    if app.lifetime.ending or not app.is_running:
        return True
    app.app_focus = True
    app.approvals.key_pressed()
    pane = "chat" if app.in_dialog else app.panes.in_use
    if isinstance(event, events.Paste):
        text, action = event.text, None
    else:
        text = (event.character or "") * event.is_printable
        action = app.keymap.action(event.key, pane == "editor")
        if _MODIFIER.fullmatch(event.key):
            return True
    if action != "interrupt":
        app.composer.activity.remark = ""
    if text and isinstance(app.screen, ApprovalDialog) and not app.screen.takes_text:
        app.approvals.step_aside()
    if text and isinstance(app.screen, QuitDialog):  # The Enter that ends this text must not answer.
        app.screen.answer(None)

    if text and isinstance(app.focused, LineInput):
        app.focused.write(text)
        return True
    if app.in_dialog:
        return isinstance(event, events.Key) and not _consumed(app, event) and await _in_dialog(app, action)
    if text and pane == "editor":
        app.panes.write(text)
        return True
    if pane != "chat" and isinstance(event, events.Key):
        if action == "cancel":
            app.panes.leave()
            return True
        if _bound_in_pane(app, event.key) and action not in OF_EDITOR:
            return False
    at_prompt = app.focused in (None, app.composer.box)
    if text:
        if not at_prompt and isinstance(event, events.Key) and _pane_uses(app, event):
            return False
        if app.focused is not app.composer.box:
            app.panes.leave()
        app.composer.box.type(text)
        app.chat.typed()
        return True
    if at_prompt and isinstance(event, events.Key):
        app.composer.completion.update()
        if app.composer.completion.takes(event.key):
            return True
    if action and (at_prompt or ACTIONS[action].keys_work != "at the prompt"):
        await app.perform(action)
        return True
    return False


async def _in_dialog(app: "CodeWaveApp", action: str | None) -> bool:
    if action in ("interrupt", "quit"):
        asking = isinstance(app.screen, ApprovalDialog)
        await app.close_dialogs()
        if action == "interrupt" and not asking:
            return True
    elif action not in ("suspend", "background"):
        return False
    await app.perform(action)
    return True


def _bound_in_pane(app: "CodeWaveApp", key: str) -> bool:
    bound = app.active_bindings.get(key)
    return bound is not None and app.panes in bound.node.ancestors


def _pane_uses(app: "CodeWaveApp", event: events.Key) -> bool:
    return _consumed(app, event) or event.key in app.active_bindings


def _consumed(app: "CodeWaveApp", event: events.Key) -> bool:
    return bool(app.focused and app.focused.check_consume_key(event.key, event.character))
