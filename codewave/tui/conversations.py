"""The screen's clients: of the conversation that it shows, and of those left, whose tasks run on."""

from collections.abc import Callable
from typing import TypeVar

from codewave.base.concurrency import Changes
from codewave.events import Event, PromptsReturned, Queued, StatusChanged, TaskChanged
from codewave.protocol import requests
from codewave.protocol.client import Client, Opener
from codewave.protocol.snapshot import Snapshot
from codewave.records import BackgroundTask

T = TypeVar("T")


class Conversations:
    """`listeners` hear each event, and whether it is of the conversation on screen, until `is_closing`.

    Of returned prompts they hear only this screen's own. `on_switch` is called when another one is to show.
    """

    def __init__(self, opener: Opener, is_closing: Callable[[], bool]) -> None:
        self.clients: list[Client] = []  # The last is on screen.
        self.listeners: list[Callable[[Event, bool], None]] = []
        self.on_switch: list[Callable[[], None]] = []
        self.task_changes = Changes()
        self.keys_in_use: frozenset[str] = frozenset()
        self._opener, self._is_closing = opener, is_closing
        self._submitted: list[str] = []
        self._returned_late: list[Queued] = []

    @property
    def snapshot(self) -> Snapshot:
        return self.clients[-1].snapshot

    @property
    def tasks(self) -> list[BackgroundTask]:
        tasks = (task for client in self.clients for task in client.snapshot.tasks_by_id.values())
        return sorted(tasks, key=lambda task: task.start_time)

    @property
    def waiting(self) -> list[Queued]:
        """What this screen submitted, and no turn has taken."""
        queue = self.snapshot.activity.queue
        return [p for p in (*self._returned_late, *queue.steering, *queue.prompts) if p.id in self._submitted]

    async def request(self, request: requests.Request[T]) -> T:
        """Asks the conversation on screen."""
        if isinstance(request, requests.Submit):
            self._submitted.append(request.id)
        return await self.clients[-1].request(request)

    async def take_back(self) -> bool:
        """Has the latest waiting prompt returned, if there is one."""
        latest = max((prompt.id for prompt in self.waiting), key=self._submitted.index, default=None)
        return latest is not None and await self.request(requests.TakeBack(latest))

    async def open(self, resume: str | None = None) -> None:
        """Shows another conversation, in this one's model and mode. If it fails to open, this one stays."""
        left = self.clients[-1] if self.clients else None
        opened: Client = await self._opener.connect(lambda event: self._hear(opened, event), resume)
        for twin in [c for c in self.clients if c.snapshot.session_id == opened.snapshot.session_id]:
            self._drop(twin)
        self.clients.append(opened)
        for show in self.on_switch:
            show()
        if left and left in self.clients:
            await left.request(requests.SetAside())
            await opened.request(requests.SetOptions(left.snapshot.model, left.snapshot.mode))
        await self.learn_keys()

    async def learn_keys(self) -> None:
        self.keys_in_use |= set(await self.request(requests.GetKeysInUse()))

    def _drop(self, client: Client) -> None:
        client.detach()
        self.clients.remove(client)
        self.task_changes.announce()

    def _hear(self, client: Client, event: Event) -> None:
        is_shown = client is self.clients[-1]
        match event:
            case PromptsReturned(prompts):
                event = PromptsReturned(tuple(prompt for prompt in prompts if prompt.id in self._submitted))
                self._returned_late += event.prompts if self._is_closing() else ()
            case TaskChanged():
                self.task_changes.announce()
            case StatusChanged("disposed") if not is_shown:
                self._drop(client)
        for listener in () if self._is_closing() else self.listeners:
            listener(event, is_shown)
