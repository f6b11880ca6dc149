"""The screen's clients: of the conversation that it shows, and of those left, whose work runs on."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from codewave import events
from codewave.base.concurrency import Changes
from codewave.base.moving import HeldFolder
from codewave.errors import CodeWaveError, UsageError
from codewave.protocol import requests
from codewave.protocol.client import Client, Opener
from codewave.protocol.snapshot import Activity, Snapshot
from codewave.records import BackgroundTask
from codewave.tui.patience import Patience
from codewave.tui.text import one_line

T = TypeVar("T")

_WORTH_RESUMING_FOR = (requests.Submit, requests.RunOwnCommand, requests.SaveFile, requests.GetShell)


class Conversations:
    """`listeners` hear each event, and whose it is, until `is_closing`.

    `on_switch` is called when another one is to show. One whose host has gone stays on screen, `has_ended`.
    """

    def __init__(self, opener: Opener, is_closing: Callable[[], bool]) -> None:
        self.clients: list[Client] = []  # The last is on screen.
        self.listeners: list[Callable[[events.Event, Client], None]] = []
        self.on_switch: list[Callable[[], None]] = []
        self.submitted: list[str] = []
        self.task_changes, self.patience = Changes(), Patience()
        self.keys_in_use: frozenset[str] = frozenset()
        self.has_ended = False
        self._opener, self._is_closing = opener, is_closing
        self._switching, self._following = asyncio.Lock(), asyncio.Lock()
        self._project = HeldFolder(opener.folders.project)
        self._chores: set[asyncio.Task[None]] = set()
        self._before_keys: set[asyncio.Task[None]] = set()
        self._releasing: set[Client] = set()

    @property
    def shown(self) -> Client:
        return self.clients[-1]

    @property
    def snapshot(self) -> Snapshot:
        return self.shown.snapshot

    @property
    def folder(self) -> Path:
        return self.snapshot.folder if self.clients else self._opener.folders.project

    @property
    def attached(self) -> list[Client]:
        return self.clients[:-1] if self.has_ended else self.clients.copy()

    @property
    def tasks(self) -> list[BackgroundTask]:
        tasks = (task for client in self.attached for task in client.snapshot.tasks_by_id.values())
        return sorted(tasks, key=lambda task: task.start_time)

    async def request(self, request: requests.Request[T]) -> T:
        """Asks the conversation on screen."""
        if isinstance(request, _WORTH_RESUMING_FOR) and self._project.moved_to():
            await self._follow_move()
        if self.has_ended and isinstance(request, _WORTH_RESUMING_FOR):
            await self.resume_ended()
        if isinstance(request, requests.Submit):
            self.submitted.append(request.id)
        return await self.ask(self.shown, request)

    async def ask(self, client: Client, request: requests.Request[T]) -> T:
        async with self.patience.limit():
            return await client.request(request)

    async def recall(self) -> None:
        """Returns once the conversation on screen has its whole history."""
        if self.snapshot.left_out:
            await self.request(requests.Recall())

    async def take_back(self) -> bool:
        """Has the latest prompt that this screen queued returned, if there is one."""
        queue = self.snapshot.activity.queue
        own = (prompt.id for prompt in (*queue.steering, *queue.prompts) if prompt.id in self.submitted)
        latest = max(own, key=self.submitted.index, default=None)
        return latest is not None and await self.request(requests.TakeBack(latest))

    async def open(
        self, resume: str | None = None, *, worktree: str | None = None, inherits: bool = False
    ) -> None:
        """Shows another conversation, which `inherits` this one's options. If that fails, this one stays."""
        async with self.patience.limit(), self._switching:
            known = self._attached_as(resume)
            self._show(known or await self._connect(resume, worktree, inherits))

    async def resume_ended(self) -> None:
        """One in which nothing was said was never stored."""
        is_stored = bool(self.snapshot.records)
        await self.open(self.snapshot.session_id if is_stored else None, inherits=not is_stored)

    async def learn_keys(self, client: Client) -> None:
        self.keys_in_use |= set(await client.request(requests.GetKeysInUse()))

    def start(self, work: Coroutine[Any, Any, object], *, before_keys: bool = False) -> None:
        """For work that fails only with its host, of which the screen hears anyway."""

        async def run() -> None:
            with contextlib.suppress(CodeWaveError):
                await work

        owner = self._before_keys if before_keys else self._chores
        owner.add(task := asyncio.create_task(run()))
        task.add_done_callback(owner.discard)

    async def settled(self) -> None:
        """Returns once the next key would find its conversation, and the box as it should be."""
        if self._before_keys or self._switching.locked():
            with contextlib.suppress(CodeWaveError):
                async with self.patience.limit(), self._switching:
                    while self._before_keys:
                        await asyncio.wait(self._before_keys)

    async def close(self) -> None:
        await self.settled()
        for task in (tasks := [*self._chores, *self._before_keys]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _follow_move(self) -> None:
        """A host's rules, tools and checkpoints hold the project's path, so a new host takes over."""
        async with self._following:
            if self.folder != self._project.path or not (moved := self._project.moved_to()):
                return
            snapshot = self.snapshot
            if snapshot.state != "idle" or any(task.running for task in snapshot.tasks_by_id.values()):
                raise UsageError(
                    f"The project has moved to {moved}, and work still runs under its old path.",
                    "Let it end, or stop it with Esc and in the tasks dialog. Then this goes on there.",
                )
            await self._opener.stop(snapshot.session_id)
            await self.task_changes.until(lambda: self.has_ended)
            self._project.path = moved
            await self.open(snapshot.session_id if snapshot.records else None, inherits=True)

    def _attached_as(self, session_id: str | None) -> Client | None:
        return next((client for client in self.attached if client.snapshot.session_id == session_id), None)

    async def _connect(self, resume: str | None, worktree: str | None, inherits: bool) -> Client:
        opened: Client | None = None
        client = opened = await self._opener.connect(
            lambda event: self._hear(opened, event), resume, worktree=worktree
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(client.detach)
            if twin := self._attached_as(client.snapshot.session_id):
                return twin
            if inherits:
                await client.request(requests.SetOptions(self.snapshot.model, self.snapshot.mode))
                if (effort := self.snapshot.effort) != client.snapshot.effort:
                    await client.request(requests.Submit(f"/effort {effort or 'default'}"))
            await self.learn_keys(client)
            on_failure.pop_all()
        return client

    def _show(self, client: Client) -> None:
        left = self.shown if self.clients else None
        if client is left:
            return
        if left and self.has_ended:
            self._drop(left)
        elif left:
            self.start(left.request(requests.Follow(False)))
        if client in self.clients:
            self.clients.remove(client)
            self.start(self._catch_up(client))
        self.clients.append(client)
        self.has_ended = False
        self.task_changes.announce()
        for show in () if self._is_closing() else self.on_switch:
            show()
        if left:
            self._release_if_idle(left)

    async def _catch_up(self, client: Client) -> None:
        await client.request(requests.Follow(True))
        self._hear(client, events.Resynced())

    def _is_idle_and_left(self, client: Client) -> bool:
        snapshot = client.snapshot
        has_work = snapshot.state != "idle" or any(task.running for task in snapshot.tasks_by_id.values())
        return client in self.clients[:-1] and not has_work

    def _release_if_idle(self, client: Client) -> None:
        if client not in self._releasing and self._is_idle_and_left(client):
            self._releasing.add(client)
            self.start(self._release(client))

    async def _release(self, client: Client) -> None:
        """Its host then exits. A task's end may yet start a turn, and what is unsaved is named at quit."""
        try:
            await client.request(requests.WhenFinished())
            if await client.request(requests.ListUnsaved()) or not self._is_idle_and_left(client):
                return
        finally:
            self._releasing.discard(client)
        self.clients.remove(client)
        try:
            self._tell(events.StatusChanged("disposed"), client)
            await client.request(requests.Leave("detach"))
        finally:
            client.detach()

    def _drop(self, client: Client) -> None:
        client.detach()
        self.clients.remove(client)

    def _hear(self, client: Client | None, event: events.Event) -> None:
        if client is None or client not in self.clients:
            return
        if isinstance(event, events.Disconnected):
            if client is self.shown:
                self.has_ended = True
            else:
                self._drop(client)
            status = "disposed" if client.snapshot.activity.status == "disposed" else "idle"
            client.snapshot.activity = Activity(status)  # type: ignore[arg-type]
        self._tell(event, client)
        if client is not self.shown:
            self._release_if_idle(client)

    def _tell(self, event: events.Event, client: Client) -> None:
        if isinstance(event, TASK_NEWS):
            self.task_changes.announce()
        for listener in () if self._is_closing() else self.listeners:
            listener(event, client)


TASK_NEWS = (events.TaskChanged, events.StatusChanged, events.Disconnected, events.Resynced)


def title_of(snapshot: Snapshot) -> str:
    """Its name, else its first prompt."""
    return one_line(snapshot.name or snapshot.first_prompt[:200]).strip()[:40] or snapshot.session_id
