"""Moving between conversations, and looking at the tasks of them all."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from codewave.protocol.requests import ListKeptElsewhere, ListSessions
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.prompt.box import PromptBox
from codewave.tui.reporter import Reporter
from codewave.tui.text import one_line


@dataclass
class Sessions:
    conversations: Conversations
    chat: ChatView
    box: PromptBox
    ui: Reporter
    open_location: Callable[[str, int], Awaitable[None]]

    async def clear(self) -> None:
        await self._switch(None)

    async def resume(self, session_id: str) -> None:
        current = self.conversations.snapshot.session_id
        if session_id == current:
            self.chat.note("This is that conversation.")
        elif session_id:
            await self._switch(session_id)
        elif earlier := [s for s in await self.conversations.request(ListSessions()) if s.id != current]:
            picks = [
                Pick(s.id, s.title, f"{datetime.fromtimestamp(s.updated_ms / 1000):%Y-%m-%d %H:%M}")
                for s in earlier
            ]
            await self.ui.pick(Picker("Resume a conversation", picks), self.resume)
        else:
            self.chat.note("This folder has no earlier conversation.")

    async def tasks(self, task_id: str, note: str = "") -> None:
        from codewave.tui.tasks.dialog import AskAbout, TasksDialog
        from codewave.tui.tasks.log_view import OpenLocation
        from codewave.tui.tasks.source import AttachedTasks

        async def grant(wish: AskAbout | OpenLocation) -> None:
            if isinstance(wish, AskAbout):
                self.box.type(
                    f"About the task {wish.task.id} ({one_line(wish.task.title)}, {wish.task.status}): "
                )
                self.box.take_focus()
            else:
                await self.open_location(wish.path, wish.line)

        dialog = TasksDialog(AttachedTasks(self.conversations), note=note, open_id=task_id or None)
        await self.ui.pick(dialog, grant)

    async def bashes(self) -> None:
        await self.tasks("", "/bashes is deprecated. Use /tasks.")

    async def mention_kept_tasks(self) -> None:
        for task in await self.conversations.request(ListKeptElsewhere()):
            kept = f"The kept task {task.id}, {task.title},"
            self.chat.note(f"{kept} is still running. /resume {task.session_id} shows it.")

    async def _switch(self, session_id: str | None) -> None:
        left = self.conversations.snapshot
        await self.conversations.open(session_id)
        news = ["Resumed." if session_id else "This is a new conversation."]
        is_left = left.session_id != self.conversations.snapshot.session_id
        if running := sum(task.running and is_left for task in left.tasks):
            news.append(
                f"{running} {'task runs' if running == 1 else 'tasks run'} on, in /tasks. "
                "The conversation that you left hears the outcome when you /resume it."
            )
        self.chat.note(" ".join(news))
