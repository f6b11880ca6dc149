"""Sending, steering, recalling and stopping."""

import asyncio
from collections.abc import Awaitable, Callable

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError, UsageError
from codewave.protocol.mcp import PROMPT_PREFIX, mentioned_resources
from codewave.protocol.requests import Cancel, ListWorkflows, RunOwnCommand, Submit
from codewave.protocol.slash import COMMANDS, parse
from codewave.tui.actions.options import NO_MODEL
from codewave.tui.chat.view import ChatView
from codewave.tui.clipboard import pasted_image
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.panes import Panes
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter


@dataclass
class Prompting:
    conversations: Conversations
    composer: Composer
    chat: ChatView
    panes: Panes
    keymap: Keymap
    ui: Reporter
    perform: Callable[[str, str], Awaitable[None]]

    async def submit(self, *, steer: bool = False) -> None:
        """A line that is refused stays in the box."""
        line = self.composer.box.value
        if not line.strip() or line.strip() == "!":
            await self._resume_if_ended()
            return
        invocation = parse(line, self.conversations.snapshot.own_commands)
        if invocation and invocation.command.name in COMMANDS:
            self.composer.clear()
            await self.perform(invocation.command.name, invocation.argument)
            return
        await self._resume_if_ended()
        if line.startswith("!"):
            self.ui.start(self.conversations.request(RunOwnCommand(line[1:].strip())))
        else:
            await self._send(Submit(line.rstrip(), steer, in_view=self.composer.in_view.sent))
        self.composer.clear(line)
        self.chat.follow()

    async def steer(self, text: str) -> None:
        await (self._send(Submit(f"/steer {text}")) if text else self.submit(steer=True))

    async def paste(self) -> None:
        if image := await asyncio.to_thread(pasted_image):
            await self.composer.take_image(image)
        elif self.composer.box.app.clipboard:
            self.composer.box.type(self.composer.box.app.clipboard)
        else:
            self.composer.activity.remark = (
                "The clipboard gave no image. On Linux that takes wl-paste or xclip."
            )

    async def command(self, name: str, argument: str = "") -> None:
        """A slash command that the conversation carries out."""
        if answer := await self.conversations.request(Submit(f"/{name} {argument}")):
            (self.chat.note_markdown if answer.is_markdown else self.chat.note)(answer.text)
        self.chat.follow()

    async def mcp(self, argument: str) -> None:
        if argument:  # A login asks a question, and the answer needs the keys.
            self.ui.start(self.command("mcp", argument))
        else:
            await self.command("mcp")

    async def workflow(self, name: str) -> None:
        if not name and (names := await self.conversations.request(ListWorkflows())):
            await self.ui.pick(Picker("Start a workflow", [Pick(n, n) for n in names]), self.workflow)
        else:  # Its commands may ask for approval, and the answer needs the keys.
            self.ui.start(self.command("workflow", name))

    async def up(self) -> None:
        box = self.composer.box
        if not box.navigator.is_first_wrapped_line(box.cursor_location):
            box.action_cursor_up()
        elif not await self.conversations.take_back():
            self.composer.recall(self.composer.history.earlier(box.value))

    def down(self) -> None:
        box = self.composer.box
        if box.navigator.is_last_wrapped_line(box.cursor_location):
            self.composer.recall(self.composer.history.later())
        else:
            box.action_cursor_down()

    async def cancel(self) -> None:
        self.panes.leave()
        await self._cancel()

    async def interrupt(self) -> None:
        activity = self.composer.activity
        again = f"Press {self.keymap.label('interrupt')} again to quit."
        if activity.remark == again:
            activity.remark = ""
            await self.perform("quit", "")
            return
        activity.remark = again
        if self.panes.in_use == "editor":  # There the key means copy, also when nothing is selected.
            return
        if self.composer.box.text:
            self.composer.clear()
        else:
            await self._cancel()

    async def _cancel(self) -> None:
        if not self.conversations.has_ended:
            await self.conversations.request(Cancel())

    async def _resume_if_ended(self) -> None:
        if self.conversations.has_ended:
            await self.conversations.resume_ended()
            self.chat.note("Resumed.")

    async def _send(self, prompt: Submit) -> None:
        if self.conversations.snapshot.model is None:
            raise UsageError(NO_MODEL)
        if prompt.text.lower().startswith(PROMPT_PREFIX) or mentioned_resources(prompt.text):
            self.ui.start(self._send_through_server(prompt))
        else:
            await self.conversations.request(prompt)

    async def _send_through_server(self, prompt: Submit) -> None:
        """An MCP server may be slow or have a question, so the keys must go on."""
        activity, waiting = self.composer.activity, "Waiting for the MCP server."
        activity.remark = waiting
        try:
            await self.conversations.request(prompt)
        except CodeWaveError:
            self.composer.box.put_back([prompt.text])
            self.composer.completion.close()
            raise
        finally:
            if activity.remark == waiting:
                activity.remark = ""
