"""Holds one conversation for the screens that come and go, and ends when nothing is left to hold."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Coroutine, Iterable, Mapping
from functools import partial
from typing import Any

from codewave import events
from codewave.base.concurrency import Changes
from codewave.core.client import LocalClient
from codewave.core.conversation import Conversation
from codewave.errors import CodeWaveError
from codewave.host.attachment import Attachment
from codewave.host.editors import Editors
from codewave.host.listing import Listing
from codewave.host.server import ServedWorkspace
from codewave.protocol import codec, requests
from codewave.protocol.buffers import AnswerBuffer, OfferBuffers
from codewave.protocol.codec import Greeting
from codewave.records import format_duration

_SECONDS_BETWEEN_SAVES = _SECONDS_FOR_LAST_ANSWERS = 1
_WAITS = (requests.WhenFinished, requests.WhenStopped)


async def serve(first: socket.socket, signals: Iterable[int] = ()) -> None:
    """The first line on `first` says what to open. That connection then goes on as a client's."""
    reader, writer = await asyncio.open_unix_connection(sock=first, limit=codec.MAX_LINE_BYTES)
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        if not (line := await reader.readline()).endswith(b"\n"):
            return
        launch = json.loads(line)
        try:
            host = Host(launch["folder"], launch["flags"])
            for number in signals:
                asyncio.get_running_loop().add_signal_handler(number, host.end)
            await host.run(reader, writer, launch)
        except CodeWaveError as error:
            writer.write(f"{codec.encode_refusal(0, error)}\n".encode())
            await writer.drain()


class Host(ServedWorkspace):
    def __init__(self, path: str, flags: Mapping[str, Any]) -> None:
        super().__init__(path, flags)
        self._attached: set[Attachment] = set()
        self._attending: set[asyncio.Task[None]] = set()
        self._requests: dict[asyncio.Task[None], requests.Request[Any]] = {}
        self._connections: set[Attachment] = set()
        self._editors = Editors()
        self._news, self._closed = Changes(), asyncio.Event()
        self._is_ending = self._keeps_commands = False
        self._resumes_by_settings = False  # Whoever starts a host has chosen its session.

    @property
    def conversation(self) -> Conversation:
        return self.conversations[0]

    def end(self) -> None:
        """Stops the turn and the tasks, or keeps the commands if `on_exit` says so."""
        self._keeps_commands = self.settings.tasks.on_exit == "keep"
        self._stop()

    async def run(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, greeting: Greeting
    ) -> None:
        try:
            async with self:
                conversation = await self.open_conversation(
                    self._flags.get("resume"), restores=True, buffers=self._editors.buffers
                )
                async with Listing(self, conversation, self.list_as) as listing:
                    conversation.audience.listeners.append(self._hear)
                    self._own(self._attend(self._attach(reader, writer, greeting)))
                    await self._until_over(conversation)
                    self._stop()
                    listing.mark_closing()
                    if self._keeps_commands:
                        await conversation.tasks.keep_all()
                    await conversation.handle.dispose()
        finally:
            self._closed.set()
            if self._requests:  # They are about to be answered, now that all is over.
                await asyncio.wait(list(self._requests), timeout=_SECONDS_FOR_LAST_ANSWERS)
            await asyncio.gather(*(attachment.close() for attachment in list(self._connections)))
            for task in (left := [*self._requests, *self._attending]):
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

    def takes_clients(self) -> bool:
        return bool(self.conversations) and not self._is_ending

    async def take_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        greeting: Greeting = {"screen": False, "recent": None}
        with contextlib.suppress(ValueError, TypeError):
            greeting.update(json.loads(await reader.readline()))
        if is_taken := self.takes_clients():
            self._own(self._attend(self._attach(reader, writer, greeting)))
        return is_taken

    def _attach(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, greeting: Greeting
    ) -> Attachment:
        warnings = tuple(self.warnings)
        connect = partial(LocalClient, self, self.conversation, more_warnings=warnings)
        attachment = Attachment(reader, writer, greeting["screen"], greeting["recent"], connect)
        self._attached.add(attachment)
        self._connections.add(attachment)
        self._news.announce()
        return attachment

    async def _attend(self, attachment: Attachment) -> None:
        """A request goes on after its client has gone, unless it only waits."""
        waits = []
        async for number, request in attachment.requests():
            task = asyncio.create_task(
                attachment.answer(number, request, self._carry_out(attachment, request))
            )
            self._requests[task] = request
            task.add_done_callback(self._answered)
            waits += [task] * isinstance(request, _WAITS)
        for task in waits:
            task.cancel()
        self._let_go(attachment, "quit")
        await attachment.close()
        self._connections.discard(attachment)

    async def _carry_out(self, attachment: Attachment, request: requests.Request[Any]) -> object:
        match request:
            case requests.Follow(streams):
                attachment.follow(streams)
                return None
            case requests.Recall():
                attachment.recall()
                return None
            case OfferBuffers():
                if attachment in self._attached:
                    self._editors.add(attachment)
                return None
            case AnswerBuffer(wanted_id, text):
                self._editors.answer(wanted_id, text)
                return None
            case requests.Leave(how):
                self._let_go(attachment, how)
                if self._is_ending or (not self._attached and self._holds() == "nothing"):
                    self._stop()
                    await self._closed.wait()
                return tuple(self.unsaved())
            case requests.WarmUp():
                await asyncio.to_thread(codec.prepare)
        return await attachment.client.request(request)

    def _let_go(self, attachment: Attachment, how: requests.Leaving) -> None:
        if attachment not in self._attached:
            return
        self._attached.remove(attachment)
        self._editors.remove(attachment)
        was_last_screen = attachment.is_screen and not self._has_screen()
        if how == "stop":
            self.stops_machines = True
            self._stop()
        elif was_last_screen and (how == "end" or (how == "quit" and self.settings.tasks.on_exit != "ask")):
            self.end()
        self._news.announce()

    async def _until_over(self, conversation: Conversation) -> None:
        loop, deadline = asyncio.get_running_loop(), None
        while not self._is_ending:
            holds = "work" if self._has_screen() else self._holds()
            if holds == "nothing" and not self._attached:
                return
            deadline = None if holds == "work" else deadline or loop.time() + self.settings.host.linger
            if deadline and loop.time() >= deadline:
                quiet = format_duration(self.settings.host.linger)
                why = f"CodeWave closed this conversation after {quiet} with no screen (host.linger)."
                self.stops_machines = False
                conversation.cancel(why)
                conversation.agent.inject(why)
                return
            with contextlib.suppress(TimeoutError):
                retry = loop.time() + _SECONDS_BETWEEN_SAVES
                async with asyncio.timeout_at(
                    min(deadline or retry, retry) if holds == "unsaved" else deadline
                ):
                    await self._news.next()

    def _holds(self) -> str:
        """Why it cannot end at once: "work", else what is "waiting" or "unsaved", else "nothing"."""
        activity = (conversation := self.conversation).audience.activity
        tasks = [
            task.state
            for task in conversation.scope.visible().values()
            if task.running and not task.state.keep
        ]
        is_working = any(not (task.service or task.leftover or task.waiting_for) for task in tasks)
        is_asked = any(not isinstance(r, (*_WAITS, requests.Leave)) for r in self._requests.values())
        if is_working or (not activity.approvals and (activity.status != "idle" or is_asked)):
            return "work"
        return (
            "waiting" if tasks or activity.approvals else "unsaved" if conversation.unsaved() else "nothing"
        )

    def _has_screen(self) -> bool:
        return any(attachment.is_screen for attachment in self._attached)

    def _hear(self, event: events.Event) -> None:
        if not isinstance(event, events.TextDelta | events.ReasoningDelta | events.CallProgress):
            self._news.announce()

    def _answered(self, task: "asyncio.Task[None]") -> None:
        del self._requests[task]
        self._news.announce()

    def _stop(self) -> None:
        self._is_ending = True
        self._news.announce()

    def _own(self, work: Coroutine[Any, Any, None]) -> None:
        self._attending.add(task := asyncio.create_task(work))
        task.add_done_callback(self._attending.discard)
