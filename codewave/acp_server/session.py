"""One ACP session: a conversation, its prompts and its cancel."""

import asyncio
from typing import get_args

from acp import RequestError

from codewave.acp_server import tasks
from codewave.acp_server.approvals import Approvals
from codewave.acp_server.commands import Commands
from codewave.acp_server.editor import Editor
from codewave.acp_server.prompts import EditorPrompt
from codewave.acp_server.stdio import Json
from codewave.acp_server.updates import Updates
from codewave.config import PermissionMode
from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError
from codewave.events import Event, Outcome, TaskChanged, TurnEnded
from codewave.protocol.slash import parse
from codewave.records import BackgroundTask, Reply

_MODES = {
    "default": ("Ask", "Asks before edits, and before commands that change something"),
    "accept-edits": ("Accept edits", "Edits files in the project without asking"),
    "plan": ("Plan", "Reads and plans, and changes nothing"),
    "bypass": ("Bypass", "Asks nothing; deny rules still hold"),
}


class Session:
    def __init__(self, client: Editor, workspace: Workspace, conversation: Conversation) -> None:
        self.id = client.session_id = conversation.agent.session.id
        self.client, self.conversation, self._workspace = client, conversation, workspace
        self.commands = Commands(client, workspace, conversation)
        self._updates = Updates(client, workspace.folders.project)
        self._answering: set[asyncio.Task[str]] = set()
        self._turns_awaited = 0
        self._tasks_sent: list[BackgroundTask] = []
        conversation.listener = self._hear
        conversation.approver = Approvals(client, conversation, self._updates, workspace.folders.project).ask
        for warning in workspace.warnings:
            self.warn(warning)

    def warn(self, text: str) -> None:
        self._updates.problem(text, "warning")

    def modes(self) -> Json:
        available = [
            {"id": mode, "name": _MODES[mode][0], "description": _MODES[mode][1]}
            for mode in get_args(PermissionMode)
        ]
        return {"currentModeId": self.conversation.agent.options.permission_mode, "availableModes": available}

    def replay(self) -> None:
        self._updates.replay(self.conversation.agent.session.records)

    def greet(self) -> None:
        """Sends what the editor can take once it has the answer to `session/new` or `session/load`."""
        self.client.introduce()
        self.commands.announce()
        self._tasks_sent = []
        self._send_tasks()

    async def prompt(self, prompt: EditorPrompt) -> str:
        """Gives the stop reason."""
        answering = asyncio.create_task(self._answer(prompt))
        self._answering.add(answering)
        try:
            await asyncio.wait([answering])
        except asyncio.CancelledError:  # by `$/cancel_request`
            self.cancel()
            await asyncio.wait([answering])
        finally:
            self._answering.discard(answering)
        return "cancelled" if answering.cancelled() else answering.result()

    def cancel(self) -> None:
        """Also ends the prompts that are held, and the slash commands that are under way."""
        self.conversation.agent.cancel()
        for answering in self._answering:
            answering.cancel()

    async def _answer(self, prompt: EditorPrompt) -> str:
        try:
            expanded = self.commands.expand(prompt.typed)
            if expanded is None and (invocation := parse(prompt.typed)):
                if answer := await self.commands.run(invocation):
                    self._updates.note(answer, note="info")
                return "end_turn"
        except CodeWaveError as error:
            self._updates.problem(str(error))
            return "end_turn"
        return await self._run_turn(expanded or prompt.typed, prompt)

    async def _run_turn(self, text: str, prompt: EditorPrompt) -> str:
        mentioned, images = await self.conversation.attach(text)
        attached = "\n\n".join(filter(None, (prompt.attached, mentioned)))
        await self._workspace.tools_settled()
        await self.conversation.when_stopped()
        self._turns_awaited += 1
        try:
            outcome = await self.conversation.submit(text, prompt.images + images, attached=attached)
        finally:
            self._turns_awaited -= 1
        return self._stop_reason(outcome)

    def _stop_reason(self, outcome: Outcome) -> str:
        if outcome.status == "failed":
            raise RequestError(-32603, outcome.reason)
        if outcome.status == "completed":
            replies = (r for r in reversed(self.conversation.agent.session.records) if isinstance(r, Reply))
            return "max_tokens" if next(replies, Reply()).truncated else "end_turn"
        return {"cancelled": "cancelled", "limit": "max_turn_requests"}.get(outcome.status, "end_turn")

    def _hear(self, event: Event) -> None:
        self._updates.show(event)
        match event:
            case TaskChanged():
                self._send_tasks()
            case TurnEnded(Outcome("limit", _, reason)):
                self.warn(reason)
            case TurnEnded(Outcome("failed", _, reason)) if not self._turns_awaited:
                self._updates.problem(reason)  # A task's notice began it, so no answer can carry the error.

    def _send_tasks(self) -> None:
        if (current := self.conversation.background_tasks()) != self._tasks_sent:
            self._tasks_sent = current
            self.client.notify("_codewave/backgroundTasksChange", tasks.listing(current))
