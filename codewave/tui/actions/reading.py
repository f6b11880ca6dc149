"""Browsing, searching, copying and exporting the conversation."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual.app import App

from codewave.base.values import dataclass
from codewave.errors import SessionError, UsageError
from codewave.files.disk import locate
from codewave.tui.chat.view import ChatView
from codewave.tui.clipboard import copy_text
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.find import FindBar
from codewave.tui.prompt.composer import Composer


@dataclass
class ChatActions:
    app: App[Any]
    conversations: Conversations
    chat: ChatView
    composer: Composer
    to_prompt: Callable[[], None]

    def browse(self) -> None:
        if self.app.focused in (None, self.composer.box):
            self.app.screen.set_focus(self.chat)
        else:
            self.to_prompt()

    async def find(self, text: str) -> None:
        def closed(_: None) -> None:
            self.chat.find("")

        self.to_prompt()
        where = "the conversation"
        try:
            await self.conversations.recall()
        except SessionError:
            where = "the latest messages"
            self.chat.note(
                "Only the latest messages are searched. Resume the conversation for all.", "warning"
            )
        bar = FindBar(f"Find in {where}", lambda query, step: self.chat.find(query, step < 1), text, -1)
        await self.app.push_screen(bar, closed)

    async def copy(self, what: str) -> None:
        if what not in ("", "all"):
            raise UsageError(f"/copy does not know {what}.", "Type /copy for the last reply, or /copy all.")
        if what or not self.chat.last_reply():
            await self.conversations.recall()
        if not (text := self.chat.to_markdown() if what else self.chat.last_reply()):
            raise UsageError("There is nothing to copy yet.")
        self.to_clipboard(text)

    def to_clipboard(self, text: str) -> None:
        copy_text(self.app, text)
        self.composer.activity.remark = f"Copied {len(text):,} characters."

    async def export(self, name: str) -> None:
        name = name.strip("\"'") or f"conversation-{self.conversations.snapshot.session_id}.md"
        path = locate(self.conversations.folder, name)
        await self.conversations.recall()
        await asyncio.to_thread(_write_new, path, self.chat.to_markdown())
        self.chat.note(f"Saved the conversation as {path}.")


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}.", "Name another file: /export FILE."
        ) from None
