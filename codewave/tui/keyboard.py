"""Routes each key, one at a time and in the order typed.

Textual hands a key to a widget's own queue, so there a letter could overtake the Enter before it.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App

from codewave.base.values import dataclass
from codewave.tui.actions.table import ACTIONS, OF_EDITOR
from codewave.tui.approvals import Approvals
from codewave.tui.chat.view import ChatView
from codewave.tui.compat.drawing import draw_now, lay_out_now
from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.files.panes import Panes
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.composer import Composer

# The kitty key protocol reports these by themselves, also between two presses of Ctrl-C.
_MODIFIER = re.compile(r"(left|right)_(shift|control|alt|super|hyper|meta)")


@dataclass
class KeyRouter:
    app: App[Any]
    keymap: Keymap
    composer: Composer
    chat: ChatView
    panes: Panes
    approvals: Approvals
    perform: Callable[[str], Awaitable[None]]

    @property
    def in_dialog(self) -> bool:
        return len(self.app.screen_stack) > 1

    async def close_dialogs(self) -> None:
        while self.in_dialog:
            await self.app.screen.dismiss()

    async def route(self, event: events.Key | events.Paste) -> bool:
        """Whether the event was dealt with. Any other is left to the focused widget."""
        self.app.app_focus = True
        press = event if isinstance(event, events.Key) else None
        self.approvals.key_pressed()
        pane = "chat" if self.in_dialog else self.panes.in_use
        if isinstance(event, events.Paste):
            text, action = event.text, None
        else:
            text = (event.character or "") * event.is_printable
            action = self.keymap.action(event.key, pane == "editor")
            if _MODIFIER.fullmatch(event.key):
                return True
        if action != "interrupt":
            self.composer.activity.remark = ""
        if isinstance(self.app.screen, Dialog) and await self.app.screen.take(event):
            return True
        if self.in_dialog or pane != "chat":
            self.approvals.step_aside()
        elif await self._goes_to_question(press, text, action):
            return True
        if text and isinstance(self.app.screen, Dialog) and self.app.screen.closes_on_typing:
            self.app.screen.answer(None)

        if text and isinstance(self.app.focused, LineInput):
            self.app.focused.write(text)
            return True
        if self.in_dialog:
            return press is not None and not self._consumed(press) and await self._act_in_dialog(action)
        if text and pane == "editor":
            self.panes.write(text)
            return True
        if pane != "chat" and press:
            lay_out_now(self.app.focused or self.panes)  # How far a key moves depends on the pane's size.
            if action == "cancel":
                self.panes.leave()
                return True
            if self._bound_in_pane(press.key) and action not in OF_EDITOR:
                return False
        at_prompt = self.app.focused in (None, self.composer.box)
        if text:
            if not at_prompt and press and (self._consumed(press) or press.key in self.app.active_bindings):
                return False
            if self.app.focused is not self.composer.box:
                self.panes.leave()
            if press:
                self.composer.box.type(text)
                draw_now(self.composer.box)
            else:
                await self.composer.take_paste(text)
            self.chat.typed()
            return True
        if at_prompt and press:
            self.composer.completion.update()
            if self.composer.completion.takes(press.key):
                return True
        if action and (at_prompt or ACTIONS[action].keys_work != "at the prompt"):
            await self.perform(action)
            if self.in_dialog or self.panes.in_use != "chat":
                self.approvals.step_aside()  # Or one Enter too many in a dialog would answer.
            return True
        return False

    async def _goes_to_question(self, press: events.Key | None, text: str, action: str | None) -> bool:
        """The keys that work anywhere go on working, and none reaches the box that is out of sight."""
        if not (question := self.approvals.question):
            return False
        is_browsing = self.app.focused is self.chat
        if is_browsing and press and action is None and press.key in self.app.active_bindings:
            return False
        if text:
            if question.write(text, is_pasted=press is None):
                return True
            self.approvals.step_aside()
            return False
        if press is None or (not is_browsing and await question.press(press.key)):
            return True
        if action in ("cancel", "interrupt"):
            self.approvals.put_off()
            return action == "cancel"
        return not is_browsing and action is not None and ACTIONS[action].keys_work == "at the prompt"

    async def _act_in_dialog(self, action: str | None) -> bool:
        if action in ("interrupt", "quit"):
            await self.close_dialogs()
            if action == "interrupt":
                return True
        elif action not in ("suspend", "background"):
            return False
        await self.perform(action)
        return True

    def _bound_in_pane(self, key: str) -> bool:
        bound = self.app.active_bindings.get(key)
        return bound is not None and self.panes in bound.node.ancestors

    def _consumed(self, event: events.Key) -> bool:
        return bool(self.app.focused and self.app.focused.check_consume_key(event.key, event.character))
