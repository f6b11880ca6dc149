"""The prompts that wait for their turn: which are this editor's, and what becomes of them."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator

from codewave.acp_server.calls import meta
from codewave.acp_server.editor import Editor
from codewave.acp_server.updates import Updates
from codewave.errors import CodeWaveError
from codewave.events import Event, PromptsReturned, QueueChanged, Recorded, TurnEnded
from codewave.protocol.client import Client
from codewave.protocol.requests import Claim, Submit
from codewave.records import UserMessage

# The screen on which the person stopped the turn comes first.
_SECONDS_FOR_OTHER_SCREENS = 1


class Queue:
    """Most editors show a prompt as they send it. One that `shows_queue` waits to be told."""

    def __init__(self, editor: Editor, client: Client, updates: Updates) -> None:
        self._is_cancelling, self._overtaken = False, set[str]()
        self._editor, self._client, self._updates = editor, client, updates
        self._unqueued: dict[str, str] = {}
        self._unrecorded: dict[str, str] = {}
        self._sent: list[str] = []
        self._claiming: set[asyncio.Task[None]] = set()

    def add(self, line: Submit) -> None:
        self._unqueued[line.id] = line.text
        self._send()

    def show_command(self, line: Submit) -> None:
        """A line that is answered at once is in no record."""
        if self._editor.shows_queue:
            self._updates.prompt(UserMessage(text=line.text))
        self.forget(line.id)

    def forget(self, *prompt_ids: str) -> None:
        for prompt_id in prompt_ids:
            self._unqueued.pop(prompt_id, None)
            self._unrecorded.pop(prompt_id, None)
        self._send()

    def has_left(self, prompt_id: str) -> bool:
        """Whether it has been in the host's queue, and is no more."""
        return prompt_id not in self._unqueued and prompt_id not in self._queued()

    def greet(self) -> None:
        self._sent = []
        self._send()
        self._claim(self._client.snapshot.activity.returned, 0)

    @contextlib.contextmanager
    def cancelling(self) -> Iterator[None]:
        """What this returns is this editor's to take, as are its prompts that are still on their way."""
        self._is_cancelling, self._overtaken = True, self._overtaken | self._unqueued.keys()
        try:
            yield
        finally:
            self._is_cancelling = False

    async def close(self) -> None:
        for task in self._claiming:
            task.cancel()
        await asyncio.gather(*self._claiming, return_exceptions=True)

    def hear(self, event: Event) -> None:
        match event:
            case QueueChanged():
                for prompt_id, text in self._queued().items():
                    if self._unqueued.pop(prompt_id, None) is not None or prompt_id in self._unrecorded:
                        self._unrecorded[prompt_id] = text
                self._send()
            case Recorded(UserMessage() as message):
                own = next((each for each, text in self._unrecorded.items() if text == message.text), "")
                self._unrecorded.pop(own, None)
                if not own or self._editor.shows_queue:
                    self._updates.prompt(message)
            case PromptsReturned(prompts):
                ids = [prompt.id for prompt in prompts]
                is_ours = self._is_cancelling or not self._overtaken.isdisjoint(ids)
                self._overtaken.difference_update(ids)
                self._claim(ids, 0 if is_ours else _SECONDS_FOR_OTHER_SCREENS)
                self.forget(*ids)
            case TurnEnded(_, prompt_ids):
                self.forget(*prompt_ids)

    def _queued(self) -> dict[str, str]:
        queue = self._client.snapshot.activity.queue
        return {prompt.id: prompt.text for prompt in (*queue.steering, *queue.prompts)}

    def _send(self) -> None:
        waiting = list((self._queued() | self._unqueued).values())
        if self._editor.shows_queue and waiting != self._sent:
            self._sent = waiting
            self._editor.update("session_info_update", **meta(waiting=waiting))

    def _claim(self, prompt_ids: Iterable[str], delay: float) -> None:
        async def claim(ids: tuple[str, ...]) -> None:
            await asyncio.sleep(delay)
            with contextlib.suppress(CodeWaveError):  # The host has gone, and has stored them.
                if texts := await self._client.request(Claim(ids)):
                    self._editor.update("session_info_update", **meta(returned=texts))

        if self._editor.shows_queue and (ids := tuple(prompt_ids)):
            self._claiming.add(task := asyncio.create_task(claim(ids)))
            task.add_done_callback(self._claiming.discard)
