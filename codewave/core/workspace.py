"""One folder's settings, conversations and tasks, from opening to shutdown."""

import asyncio
import functools
import os
import time
from collections.abc import Mapping
from typing import Any, Self

from codewave.agent import catalog
from codewave.agent.catalog import SessionSummary
from codewave.agent.session import Session
from codewave.base.concurrency import despite_cancel
from codewave.config import Effort, Folders, Settings, load_settings
from codewave.core.conversation import Conversation
from codewave.core.handle import AgentHandle
from codewave.definitions import load_definitions
from codewave.errors import SessionError, UsageError
from codewave.events import Approver, Listener, Warned
from codewave.files import checkpoint_limits
from codewave.files.buffers import Buffers
from codewave.permissions.policy import Policy
from codewave.project.privacy import make_state_private
from codewave.project.trust import is_trusted
from codewave.project.workflows import workflow_names
from codewave.records import BackgroundTask, Interruption, Notice
from codewave.shared import Shared, outside_agent
from codewave.tasks.local import LocalTasks
from codewave.tasks.pruning import prune
from codewave.tasks.store import read_record
from codewave.tasks.supervisor import Supervisor

# A program cannot see that a server is still connecting, so its first prompt waits this long at most.
_MCP_PATIENCE_SECONDS = 5
_ENDED_CONVERSATIONS_SHOWN = 3
_SECONDS_BETWEEN_LOOKS = 1


class Workspace:
    """For programs: `open`, `create_agent`, `cancel_all` and `background_tasks`. The rest is internal."""

    def __init__(self, path: str | os.PathLike[str], flags: Mapping[str, Any]) -> None:
        self.folders = Folders.of(path)
        self._flags = flags
        settings, self.warnings = self._load_settings()
        self.conversations: list[Conversation] = []
        self._shared = Shared(self.folders, settings, self.warnings)
        self.mcp = self._shared.mcp
        self.tasks = LocalTasks(lambda: [c.scope for c in self.conversations], self._shared.task_changes)
        self._chores: list[asyncio.Task[None]] = []
        self._never_saved: list[str] = []
        self._leaving: Conversation | None = None
        self._is_open = self._has_opened_one = False
        if self.settings.model:
            self._shared.check_model(self.settings.model)

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".", **settings: Any) -> Self:
        """Use with `async with`. Each keyword is a setting, and ranks as a flag."""
        return cls(path, settings)

    @property
    def settings(self) -> Settings:
        return self._shared.settings

    @property
    def control_socket(self) -> str:
        return self._shared.control_socket

    @control_socket.setter
    def control_socket(self, path: str) -> None:
        self._shared.control_socket = path

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(make_state_private, self.folders)
        self._is_open = True
        self._opened_at = time.monotonic()
        self.mcp.start()
        self._chores = [asyncio.create_task(self._dispose_those_aside())]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        await despite_cancel(self._close())

    async def create_agent(
        self, *, resume: str | None = None, on_event: Listener | None = None, approve: Approver | None = None
    ) -> AgentHandle:
        """A new conversation, or the session `resume`. Without `approve`, a call that would ask is denied."""
        if self._is_open:
            await self.tools_settled()
        return (await self.open_conversation(on_event or (lambda _event: None), approve, resume)).handle

    async def cancel_all(self, reason: str = "cancelled", *, wait: bool = True) -> None:
        """Cancels every agent's turn at once. With `wait`, returns when all have stopped."""
        conversations = list(self.conversations)
        for conversation in conversations:
            conversation.agent.cancel(reason)
        if wait:
            await asyncio.gather(*(conversation.when_stopped() for conversation in conversations))

    def background_tasks(self) -> list[BackgroundTask]:
        """Those of every open conversation, oldest first."""
        return self.tasks.current()

    def running_tasks(self) -> list[BackgroundTask]:
        return [task for task in self.background_tasks() if task.running]

    def unsaved(self) -> list[str]:
        """A sentence on each session and set of checkpoints that the disk refuses, also after closing."""
        return [*self._never_saved, *(text for c in self.conversations for text in _unsaved_in(c))]

    async def keep_all(self) -> None:
        await self.tasks.keep_all()

    async def open_conversation(
        self,
        listener: Listener,
        approver: Approver | None,
        resume: str | None = None,
        buffers: Buffers | None = None,
    ) -> Conversation:
        """The first one honours the `resume` and `continue` settings. Events begin after it returns."""
        if not self._is_open:
            raise UsageError("The workspace is not open.", "Use it inside `async with Workspace.open(...)`.")
        session_id = await self._session_to_resume(resume)
        aside = next((c for c in self.conversations if c.is_aside and c.agent.session.id == session_id), None)
        if aside and (aside.background_tasks() or _unsaved_in(aside)) and aside is not self._leaving:
            aside.bring_back()
            aside.listener, aside.approver = listener, approver
            return aside
        if any(c.agent.session.id == session_id and c is not aside for c in self.conversations):
            raise SessionError(
                f"Session {session_id} is already open here.", "Go on with it, or close it first."
            )
        if aside:
            await aside.handle.dispose()
        conversation, warnings = await despite_cancel(self._wire(session_id, approver, buffers))
        conversation.listener = listener
        for warning in warnings:
            asyncio.get_running_loop().call_soon(listener, Warned(warning))
        return conversation

    async def reload_settings(self) -> None:
        """Reads the files again, as after the first-run set-up."""
        self._shared.settings, _ = await asyncio.to_thread(self._load_settings)
        self._shared.models.change_settings(self.settings)

    def set_effort(self, effort: Effort | None) -> None:
        self._shared.models.set_effort(effort)

    async def tools_settled(self) -> None:
        if outside_agent(self.settings.model) is None:
            await self.mcp.settled(self._opened_at + _MCP_PATIENCE_SECONDS - time.monotonic())

    async def warm_up(self) -> None:
        """Loads the model's SDK ahead of the first request, and then starts to prune what is old."""
        if self.settings.model and outside_agent(self.settings.model) is None:
            await self._shared.models.get(self.settings.model).prepare()
        for urgent in (Interruption, Notice):
            urgent.model_rebuild()  # Left to first use, this would delay a cancel or a notice.
        self._chores.append(asyncio.create_task(despite_cancel(asyncio.to_thread(self._prune))))

    async def sessions(self) -> list[SessionSummary]:
        return await asyncio.to_thread(catalog.list_sessions, self.folders.sessions)

    async def workflow_names(self) -> list[str]:
        return await asyncio.to_thread(workflow_names, self.folders)

    async def kept_elsewhere(self) -> list[BackgroundTask]:
        """The kept tasks that run for sessions which are not open here."""

        def find() -> list[BackgroundTask]:
            locks = self.folders.sessions.glob("*/tasks/*.lock")
            return [
                r.task for lock in locks if (r := read_record(lock.with_suffix(".json"))) and r.task.running
            ]

        here = {conversation.agent.session.id for conversation in self.conversations}
        return [task for task in await asyncio.to_thread(find) if task.keep and task.session_id not in here]

    def _prune(self) -> None:
        def give_up() -> bool:
            return not self._is_open

        prune(self.folders.sessions, self.settings.tasks, functools.cache(catalog.reported_tasks), give_up)
        checkpoint_limits.prune_project(self.folders.sessions, give_up)

    def _load_settings(self) -> tuple[Settings, list[str]]:
        return load_settings(self.folders, self._flags, is_trusted(self.folders))

    async def _session_to_resume(self, resume: str | None) -> str | None:
        first, self._has_opened_one = not self._has_opened_one, True
        if resume is None and first:
            resume = self.settings.resume
        if resume is None and not (first and self.settings.continue_last):
            return None
        return await asyncio.to_thread(catalog.find_session, self.folders.sessions, resume)

    async def _wire(
        self, session_id: str | None, approver: Approver | None, buffers: Buffers | None
    ) -> tuple[Conversation, list[str]]:
        folders, settings = self.folders, self.settings
        policy = await asyncio.to_thread(Policy, folders, settings)
        definitions = await asyncio.to_thread(
            load_definitions, folders, policy.guards, trusted=settings.trust
        )
        session: Session = catalog.new_session(folders.sessions)
        if session_id:
            session = await asyncio.to_thread(catalog.open_session, folders.sessions, session_id)
        log_limit = int(settings.tasks.log_limit_mb * 1e6)
        supervisor = Supervisor(
            session.path.parent,
            self._shared.spawner,
            log_limit,
            self.control_socket,
            self._shared.models.secrets,
        )
        if session_id:
            await supervisor.restore()
        conversation = Conversation(
            self._shared, session, supervisor, policy, definitions, approver, buffers, self._unregister
        )
        conversation.checkpoints.warn = lambda text: session.listener(Warned(text))
        self.conversations.append(conversation)
        self._shared.task_changes.announce()
        warnings = [*policy.warnings, *definitions.problems, *_unsaved_in(conversation)]
        if count := session.damaged_lines:
            lines = "1 damaged line" if count == 1 else f"{count} damaged lines"
            warnings.append(f"Left out {lines} of {session.path}. The rest of the session is here.")
        return conversation, warnings

    def _unregister(self, conversation: Conversation) -> None:
        self.conversations.remove(conversation)
        for text in _unsaved_in(conversation):
            self._never_saved.append(text)
            conversation.agent.session.listener(Warned(text))
        self._shared.task_changes.announce()

    async def _dispose_those_aside(self) -> None:
        while True:
            await self._shared.task_changes.until(self._done_with)
            self._leaving = next((c for c in self._done_with() if not _unsaved_in(c)), None)
            if self._leaving is None:  # Closing one now would lose what is only in its memory.
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                continue
            await self._leaving.handle.dispose()
            self._leaving = None

    def _done_with(self) -> list[Conversation]:
        """Those set aside stay open while their tasks run. The last few stay on, so that the ends show."""
        ends = {c: [task.end_time for task in c.background_tasks()] for c in self.conversations if c.is_aside}
        ended = [c for c in ends if ends[c] and all(ends[c])]
        ended.sort(key=lambda c: max(filter(None, ends[c])))
        return [c for c in ends if not ends[c]] + ended[:-_ENDED_CONVERSATIONS_SHOWN]

    async def _close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        disposals = [conversation.handle.dispose() for conversation in self.conversations]
        await asyncio.gather(*self._chores, *disposals, return_exceptions=True)
        await self._shared.close()


def _unsaved_in(conversation: Conversation) -> list[str]:
    return list(filter(None, (conversation.agent.session.unsaved(), conversation.checkpoints.unsaved())))
