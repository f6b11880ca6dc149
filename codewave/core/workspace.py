"""One folder's settings, conversations and tasks, from opening to shutdown."""

import asyncio
import functools
import os
import time
from collections.abc import Mapping
from typing import Any, Self

from codewave.agent import catalog
from codewave.base.concurrency import Changes, despite_cancel
from codewave.config import Effort, Folders, Settings
from codewave.core.audience import Audience
from codewave.core.client import LocalClient
from codewave.core.conversation import Conversation
from codewave.core.handle import AgentHandle
from codewave.core.mcp_desk import McpDesk
from codewave.core.repositories import Repositories
from codewave.core.slash import own_commands
from codewave.core.wiring import wire_conversation
from codewave.core.worktree_store import WorktreeStore
from codewave.engines.switch import check_model, outside_agent
from codewave.errors import AgentDisposed, SessionError, UsageError
from codewave.events import Approver, EffortChanged, Event, Listener, StatusChanged, TaskChanged, Warned
from codewave.files import checkpoint_store
from codewave.files.buffers import Buffers
from codewave.files.writer import FileWriter
from codewave.llm.pool import ModelPool
from codewave.mcp.servers import McpServers
from codewave.permissions.gate import Gate
from codewave.project.privacy import make_state_private
from codewave.project.settings import agreed_settings, all_mcp_servers
from codewave.protocol.client import Client
from codewave.protocol.mcp import CommandsChanged
from codewave.records import BackgroundTask, Interruption, Notice, SessionSummary
from codewave.tasks.pruning import prune
from codewave.tasks.spawner import Spawner
from codewave.tasks.store import read_record

SOCKET_VARIABLE = "CODEWAVE_SOCKET"

# A program cannot see that a server is still connecting, so its first prompt waits this long at most.
_MCP_PATIENCE_SECONDS = 5


class Workspace:
    """For programs: `open`, `create_agent`, `cancel_all` and `background_tasks`. The rest is internal.

    `changes` announces when a conversation opens or closes, and when its status or a task changes.
    `stops_machines` says whether closing stops the tasks on other machines.
    """

    def __init__(self, path: str | os.PathLike[str], flags: Mapping[str, Any]) -> None:
        self.folders, self._flags = Folders.of(path), flags
        settings, self.warnings = self._load_settings()
        servers, problems = all_mcp_servers(self.folders, settings)
        self.warnings += problems
        self.models, self.writer = ModelPool(settings), FileWriter()
        self.mcp = McpServers(servers, self.folders, self._environment)
        self.models.other_secrets = self.mcp.secrets
        self._mcp_desks: dict[Conversation, McpDesk] = {}
        self._repositories = Repositories(self.folders, self._environment, settings.trust)
        self._worktrees = WorktreeStore(self.folders, self._repositories)
        self._worktree = name if isinstance(name := flags.get("worktree"), str) else None
        self.stops_machines = settings.tasks.on_exit == "stop"
        self.conversations: list[Conversation] = []
        self.changes = Changes()
        self._spawner, self._subagent_slots = Spawner(), asyncio.Semaphore(settings.max_subagents)
        self.control_socket = ""
        self._chores: list[asyncio.Task[None]] = []
        self._never_saved: list[str] = []
        self._is_open, self._resumes_by_settings = False, True
        if settings.model:
            check_model(settings.model, self.models)

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".", **settings: Any) -> Self:
        """Use with `async with`. Each keyword is a setting, and ranks as a flag."""
        return cls(path, settings)

    @property
    def settings(self) -> Settings:
        return self.models.settings

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(make_state_private, self.folders)
        self._is_open = True
        if self._worktree is None:
            self.mcp.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        await despite_cancel(self._close())

    async def create_agent(
        self, *, resume: str | None = None, on_event: Listener | None = None, approve: Approver | None = None
    ) -> AgentHandle:
        """A new conversation, or the session `resume`. Without `approve`, a call that would ask is denied."""
        if self._is_open:
            await self.tools_settled(self.mcp)
        conversation = await self.open_conversation(resume, asks=approve or False)
        if (servers := self.mcp_desk(conversation).servers) is not self.mcp:
            await self.tools_settled(servers)
        conversation.audience.listeners += [on_event] if on_event else []
        for warning in conversation.warnings:
            asyncio.get_running_loop().call_soon(conversation.audience.emit, Warned(warning))
        return conversation.handle

    async def connect(
        self,
        listener: Listener,
        resume: str | None = None,
        *,
        asks: bool = True,
        buffers: Buffers | None = None,
    ) -> Client:
        """Unless it `asks`, a call that would is denied. `buffers` are those of an editor."""
        return LocalClient(
            self, await self.open_conversation(resume, asks=asks, restores=asks, buffers=buffers), listener
        )

    async def open_conversation(
        self,
        resume: str | None = None,
        *,
        asks: bool | Approver = True,
        restores: bool = False,
        buffers: Buffers | None = None,
    ) -> Conversation:
        """The first honours the `resume` and `continue` settings.

        One that `restores` keeps the session's model, mode and unsent prompts. A flag wins over those.
        """
        if not self._is_open:
            raise UsageError("The workspace is not open.", "Use it inside `async with Workspace.open(...)`.")
        first, self._resumes_by_settings = self._resumes_by_settings, False
        if resume is None and first:
            resume = self.settings.resume
        if resume is not None or (first and self.settings.continue_last):
            resume, _ = await asyncio.to_thread(catalog.locate_session, self.folders, resume)
        if any(conversation.id == resume for conversation in self.conversations):
            raise SessionError(f"Session {resume} is already open here.", "Go on with it, or close it first.")
        return await despite_cancel(self._wire(resume, asks, restores, buffers))

    async def cancel_all(self, reason: str = "cancelled", *, wait: bool = True) -> None:
        """Cancels every agent's turn at once. With `wait`, returns when all have stopped."""
        conversations = list(self.conversations)
        for conversation in conversations:
            conversation.cancel(reason)
        if wait:
            await asyncio.gather(*(conversation.when_stopped() for conversation in conversations))

    def background_tasks(self) -> list[BackgroundTask]:
        """Those of every open conversation, oldest first."""
        tasks = (task for conversation in self.conversations for task in conversation.tasks.current())
        return sorted(tasks, key=lambda task: task.start_time)

    def unsaved(self) -> list[str]:
        """A sentence on each session and set of checkpoints that the disk refuses, also after closing."""
        return [*self._never_saved, *(text for c in self.conversations for text in c.unsaved())]

    async def reload_settings(self) -> None:
        self.models.change_settings((await asyncio.to_thread(self._load_settings))[0])
        self._tell_effort()

    def set_effort(self, effort: Effort | None) -> None:
        self.models.set_effort(effort)
        self._tell_effort()

    def mcp_desk(self, conversation: Conversation) -> McpDesk:
        if conversation not in self._mcp_desks:
            raise AgentDisposed
        return self._mcp_desks[conversation]

    async def tools_settled(self, servers: McpServers) -> None:
        if outside_agent(self.settings.model) is None:
            await servers.settled(servers.started_at + _MCP_PATIENCE_SECONDS - time.monotonic())

    async def warm_up(self) -> None:
        """Prepares the first request, and then starts to prune what is old."""
        for model in {conversation.agent.options.model for conversation in self.conversations}:
            if model and outside_agent(model) is None:
                await self.models.get(model).prepare()
        for urgent in (Interruption, Notice):
            urgent.model_rebuild()  # Left to first use, this would delay a cancel or a notice.
        self._chores.append(asyncio.create_task(despite_cancel(asyncio.to_thread(self._prune))))

    async def kept_elsewhere(self) -> list[BackgroundTask]:
        """The kept tasks, and those on other machines, that run for sessions which are not open here."""

        def find() -> list[BackgroundTask]:
            locks = self.folders.sessions.glob("*/tasks/*.lock")
            return [
                r.task for lock in locks if (r := read_record(lock.with_suffix(".json"))) and r.task.running
            ]

        here = {conversation.id for conversation in self.conversations}
        return [
            task
            for task in await asyncio.to_thread(find)
            if (task.keep or task.machine) and task.session_id not in here
        ]

    def _prune(self) -> None:
        def give_up() -> bool:
            return not self._is_open

        prune(self.folders.sessions, self.settings.tasks, functools.cache(catalog.reported_tasks), give_up)
        checkpoint_store.prune_project(self.folders.sessions, give_up)
        if not give_up():
            self._worktrees.tidy()

    def _load_settings(self) -> tuple[Settings, list[str]]:
        return agreed_settings(self.folders, self._flags)

    def _environment(self) -> dict[str, str]:
        """For commands and other programs: ours, without the model's key."""
        hidden = {*self.models.secret_variables(), SOCKET_VARIABLE}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        return environment | ({SOCKET_VARIABLE: self.control_socket} if self.control_socket else {})

    def _tell_effort(self) -> None:
        for conversation in self.conversations:
            conversation.audience.emit(EffortChanged(self.models.effort))

    async def _wire(
        self, resume: str | None, asks: bool | Approver, restores: bool, buffers: Buffers | None
    ) -> Conversation:
        audience, worktree = Audience(), self._worktree
        self._worktree = None if worktree is None else ""  # A name serves one conversation.
        approver = audience.ask if asks is True else asks or None
        conversation = await wire_conversation(
            resume=resume,
            restored={"model", "permission_mode", "unsent"}
            - {key for key, value in self._flags.items() if value}
            if restores
            else set(),
            worktree=worktree,
            audience=audience,
            approver=approver,
            buffers=buffers,
            folders=self.folders,
            worktrees=self._worktrees,
            repositories=self._repositories,
            models=self.models,
            mcp=self.mcp,
            spawner=self._spawner,
            writer=self.writer,
            subagent_slots=self._subagent_slots,
            environment=self._environment,
            control_socket=self.control_socket,
            stops_machines=lambda: self.stops_machines,
        )
        self._open_mcp_desk(conversation, approver)
        audience.listeners.append(self._note)
        conversation.on_close.append(functools.partial(self._forget, conversation))
        self.conversations.append(conversation)
        self.changes.announce()
        return conversation

    def _open_mcp_desk(self, conversation: Conversation, approver: Approver | None) -> None:
        root, emit = conversation.place.root, conversation.audience.emit
        servers, gate = self.mcp.working_in(root), Gate(conversation.rules.policy, approver, emit)
        desk = McpDesk(
            servers, gate, root, emit, lambda: emit(CommandsChanged(own_commands(conversation, desk)))
        )
        self._mcp_desks[conversation] = desk
        servers.start()

        async def close() -> None:
            await desk.close()
            if all(other is conversation or other.place.root != root for other in self.conversations):
                await self.mcp.leave(root)

        conversation.on_close.insert(0, close)  # Before its worktree may be removed.

    def _note(self, event: Event) -> None:
        if isinstance(event, TaskChanged | StatusChanged):
            self.changes.announce()

    async def _forget(self, conversation: Conversation) -> None:
        self.conversations.remove(conversation)
        del self._mcp_desks[conversation]
        for text in conversation.unsaved():
            self._never_saved.append(text)
            conversation.audience.emit(Warned(text))
        self.changes.announce()

    async def _close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        disposals = [conversation.handle.dispose() for conversation in self.conversations]
        await asyncio.gather(*self._chores, *disposals, return_exceptions=True)
        await asyncio.gather(self._spawner.close(), self.models.close(), self.mcp.close())


async def saved_sessions(folder: str) -> list[SessionSummary]:
    """Newest first. It needs no settings, and opens nothing."""
    return await asyncio.to_thread(lambda: catalog.search_sessions(Folders.of(folder)))
