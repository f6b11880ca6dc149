"""Moving between conversations, and looking at the tasks of them all."""

from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Literal

from textual.content import Content

from codewave.base.values import dataclass
from codewave.errors import UsageError
from codewave.protocol.client import Client, Opener
from codewave.protocol.requests import Cancel, Fork, ListKeptElsewhere
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations, title_of
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.dialogs.quit import work_of
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter
from codewave.tui.text import one_line

_MAX_MENTIONED = 3
_NEW = "This is a new conversation."


@dataclass
class Sessions:
    opener: Opener
    conversations: Conversations
    chat: ChatView
    composer: Composer
    ui: Reporter
    open_location: Callable[[str, int], Awaitable[None]]
    claim_own: Callable[[Client], None]

    async def new(self, options: str) -> None:
        match options.replace("--worktree=", "--worktree ").split():
            case []:
                await self._switch(None, _NEW, inherits=True)
            case ["--worktree", *name] if len(name) < 2:
                await self._switch(None, _NEW, inherits=True, worktree="".join(name))
            case _:
                raise UsageError(
                    f"/new does not know {options[:40]}.", "Type /new, or /new --worktree [NAME]."
                )

    async def fork(self) -> None:
        copy = await self.conversations.request(Fork())
        await self._switch(copy, "This is a fork: what follows is its own.", inherits=True)

    async def clear(self) -> None:
        from codewave.tui.files.question import Question

        async def cleared(answer: str) -> None:
            await self._switch(None, _NEW, inherits=True, cancels=answer == "cancel")

        activity = self.conversations.snapshot.activity
        if activity.status == "running" or any(each.task.running for each in activity.commands.values()):
            answers = {"cancel": "Cancel it, and start a new one", "leave": "Leave it working, as /new does"}
            text = Content("This conversation is still working. Its background tasks go on either way.")
            question = Question("Cancel the turn?", text, answers)
            question.closes_on_typing = True
            await self.ui.pick(question, cleared)
        else:
            await cleared("leave")

    async def resume(self, session_id: str) -> None:
        current = "" if self.conversations.has_ended else self.conversations.snapshot.session_id
        if session_id:
            await self._switch(session_id, "Resumed.")
        elif earlier := [s for s in await self.opener.earlier() if s.id != current]:
            live = {conversation.id: conversation.status for conversation in await self.opener.live()}
            picks = [
                Pick(
                    s.id,
                    s.name or s.title,
                    live.get(s.id) or f"{datetime.fromtimestamp(s.updated_ms / 1000):%Y-%m-%d %H:%M}",
                )
                for s in earlier
            ]
            await self.ui.pick(Picker("Resume a conversation", picks), self.resume)
        else:
            self.chat.note("This folder has no earlier conversation.")

    async def merge(self, name: str) -> None:
        from codewave.tui.merging import offer_merge

        await offer_merge(self.conversations, self.chat, self.ui, name)

    async def tasks(self, task_id: str, note: str = "") -> None:
        from codewave.tui.tasks.dialog import AskAbout, TasksDialog
        from codewave.tui.tasks.log_view import OpenLocation
        from codewave.tui.tasks.source import AttachedTasks

        async def grant(wish: AskAbout | OpenLocation) -> None:
            if isinstance(wish, AskAbout):
                self.composer.box.type(
                    f"About the task {wish.task.id} ({one_line(wish.task.title)}, {wish.task.status}): "
                )
                self.composer.box.take_focus()
            else:
                await self.open_location(wish.path, wish.line)

        dialog = TasksDialog(AttachedTasks(self.conversations), note=note, open_id=task_id or None)
        await self.ui.pick(dialog, grant)

    async def bashes(self) -> None:
        await self.tasks("", "/bashes is deprecated. Use /tasks.")

    async def mention_kept_tasks(self) -> None:
        tasks = await self.conversations.request(ListKeptElsewhere())
        for task in (task for task in tasks if not task.machine):
            kept = f"The kept task {task.id}, {task.title},"
            self.chat.note(f"{kept} is still running. /resume {task.session_id} shows it.")
        # These may be hundreds, and may have ended while nothing here followed them.
        left = Counter((task.session_id, task.machine) for task in tasks if task.machine)
        for (session_id, machine), count in left.items():
            were, them = ("A task was", "it") if count == 1 else (f"{count} tasks were", "them")
            self.chat.note(f"{were} left running on {machine}. /resume {session_id} shows {them}.")

    async def mention_others(self) -> None:
        """This folder's live conversations, and the turns that were cut short."""
        live, stored = await self.opener.live(), await self.opener.earlier()
        known = {client.snapshot.session_id for client in self.conversations.clients}
        here = {str(self.opener.folders.project), str(self.conversations.folder)}
        own = {session.id for session in stored}
        others = [c for c in live if (c.project in here or c.id in own) and c.id not in known]
        others = [c for c in others if c.name or c.title or c.running_tasks or c.status != "idle"]
        for other in others[:_MAX_MENTIONED]:
            state = {"working": "is still working", "waiting": "waits for you", "idle": "is open"}[
                other.status
            ]
            title = one_line(other.name or other.title)[:40] or other.id
            level: Literal["info", "warning"] = "warning" if other.status == "waiting" else "info"
            self.chat.note(f'"{title}" {state}. /resume {other.id} joins it.', level)
        known |= {conversation.id for conversation in live}
        cut_short = [session for session in stored if session.was_interrupted and session.id not in known]
        for session in cut_short[:_MAX_MENTIONED]:
            title = one_line(session.name or session.title)[:40]
            self.chat.note(f'A turn of "{title}" was interrupted. /resume {session.id} opens it.', "warning")
        if more := len(others[_MAX_MENTIONED:]) + len(cut_short[_MAX_MENTIONED:]):
            self.chat.note(f"/sessions has {more} more.")

    async def _switch(
        self,
        session_id: str | None,
        news: str,
        *,
        inherits: bool = False,
        cancels: bool = False,
        worktree: str | None = None,
    ) -> None:
        conversations, line = self.conversations, self.composer.activity
        left, attached = conversations.shown, conversations.attached
        line.remark = "Opening…"
        if session_id:
            self.chat.prepare()
        try:
            await conversations.open(session_id, worktree=worktree, inherits=inherits)
        finally:
            line.remark = ""
        if conversations.shown is left:
            self.chat.note("This is that conversation.")
            return
        if cancels and left in conversations.clients:
            await conversations.ask(left, Cancel())
            self.claim_own(left)
        if conversations.shown in attached:
            return
        running = sum(task.running for task in left.snapshot.tasks)
        if left in conversations.clients and running:
            news += f" {running} {'task runs' if running == 1 else 'tasks run'} on, in /tasks."
        elif left in conversations.clients and work_of(left.snapshot) and not cancels:
            news += f' "{title_of(left.snapshot)}" goes on, in /sessions.'
        self.chat.note(news)
