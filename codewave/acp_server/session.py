"""One ACP session: its hold on a conversation, and the prompts that await an answer."""

import asyncio
import contextlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from acp import RequestError

from codewave.acp_server import commands, login, tasks
from codewave.acp_server.approvals import Approvals
from codewave.acp_server.editor import Editor
from codewave.acp_server.holding import Hold
from codewave.acp_server.options import Options
from codewave.acp_server.queue import Queue
from codewave.acp_server.updates import Updates
from codewave.acp_server.usage import UsageUpdates
from codewave.errors import CodeWaveError, SessionError
from codewave.events import (
    Disconnected,
    Event,
    Listener,
    ModeChanged,
    ModelChanged,
    Outcome,
    PromptsReturned,
    Recorded,
    Resynced,
    StatusChanged,
    TaskChanged,
    TurnEnded,
    Warned,
)
from codewave.protocol.mcp import CommandsChanged
from codewave.protocol.requests import Cancel, Leave, Leaving, SetOptions, Submit, WarmUp
from codewave.records import BackgroundTask, Compacted, Reply

_STOP_REASONS = {
    "refusal": "refusal",
    "output_limit": "max_tokens",
    "cancelled": "cancelled",
    "limit": "max_turn_requests",
}


class Session:
    """Use it between `open` and `close`. The editor hears of the conversation from `replay` on."""

    def __init__(self, editor: Editor) -> None:
        self.editor, self.has_ended = editor, False
        self._closing = contextlib.AsyncExitStack()
        self._answering: set[asyncio.Task[str]] = set()
        self._cancelling = asyncio.Lock()
        self._outcomes: dict[str, asyncio.Future[Outcome]] = {}
        self._early_warnings: list[str] = []
        self._tasks_sent: list[BackgroundTask] = []
        self._is_replayed = self._is_greeted = self._awaits_login = self._has_missed_events = False

    async def open(self, hold: Callable[[Listener], AbstractAsyncContextManager[Hold]]) -> None:
        editor = self.editor
        async with contextlib.AsyncExitStack() as on_failure:
            self._hold = await on_failure.enter_async_context(hold(self._hear))
            self.client, self.is_joined = self._hold.client, self._hold.is_joined
            self.id = editor.session_id = self.client.snapshot.session_id
            root = self.client.snapshot.folder
            self.updates = Updates(editor, self.client, root)
            self._approvals = Approvals(editor, self.client, root, self.updates.problem)
            self._queue = Queue(editor, self.client, self.updates)
            self.options, self._usage = Options(editor, self.client), UsageUpdates(editor, self.client)
            await self.options.find_models()
            if not self.options.models:
                raise login.required()
            self._closing = on_failure.pop_all()
        self._warming = asyncio.create_task(self._warm_up())
        for warning in (*self._hold.warnings, *self.client.snapshot.warnings, *self._early_warnings):
            self.updates.problem(warning, "warning")

    async def close(self, how: Leaving) -> None:
        """`how` is for a host. One that was only joined goes on, and a conversation in this process ends."""
        async with self._closing:
            self._warming.cancel()
            await self._queue.close()
            if self._hold.is_remote:
                self._is_replayed = False
                for answering in self._answering:
                    answering.cancel()
                await self._approvals.withdraw()
                with contextlib.suppress(SessionError):  # It has gone already.
                    for unsaved in await self.client.request(Leave("detach" if self.is_joined else how)):
                        self.updates.problem(unsaved, "warning")
            else:
                await self.cancel()
        await asyncio.wait([self._warming, *self._approvals.asking])
        await self._usage.sent()

    def replay(self) -> None:
        self._is_replayed = True
        self.updates.replay()

    def greet(self) -> None:
        """Sends what the editor can take once it has the answer to `session/new` or `session/load`."""
        self.editor.introduce()
        self._is_greeted = True
        self._send_commands()
        self._tasks_sent = []
        self._send_tasks()
        self._usage.send()
        self._queue.greet()
        self._approvals.catch_up()

    async def prompt(self, line: Submit) -> str:
        """Gives the stop reason."""
        async with self._cancelling:  # An earlier cancel must not catch it.
            self._queue.add(line)
        answering = asyncio.create_task(self._answer(line))
        self._answering.add(answering)
        try:
            await asyncio.wait([answering])
        except asyncio.CancelledError:  # by `$/cancel_request`
            await self.cancel()
            await asyncio.wait([answering])
        finally:
            self._answering.discard(answering)
            self._outcomes.pop(line.id, None)
        async with self._cancelling:  # A host's last updates of the turn go ahead of the answer.
            self._queue.forget(line.id)
        return "cancelled" if answering.cancelled() else answering.result()

    async def cancel(self) -> None:
        """Also ends the prompts that are not queued yet, and the slash commands that are under way."""
        async with self._cancelling:
            if self._hold.is_remote:
                await asyncio.sleep(0)  # They reach the host first, so that it gives them back in order.
            for answering in self._answering:
                answering.cancel()
            with self._queue.cancelling():
                await self.client.request(Cancel())
            self._usage.drop()

    async def _warm_up(self) -> None:
        with contextlib.suppress(CodeWaveError):  # The first prompt reports it.
            await self.client.request(WarmUp())
        with contextlib.suppress(SessionError):  # Its host has gone.
            if await self.options.find_models(asks_server=True):
                self.options.announce()

    async def _take_login(self) -> None:
        """The set-up has run in another process, and may have saved a key or a model."""
        before = self._hold.source.settings.model
        await self._hold.reload_settings()
        if (saved := self._hold.source.settings.model) != before:
            await self.client.request(SetOptions(model=saved))
        self._awaits_login = False

    async def _answer(self, line: Submit) -> str:
        ended = self._outcomes[line.id] = asyncio.Future[Outcome]()
        try:
            if self._awaits_login:
                await self._take_login()
            if (answer := await commands.submit(self.client, line)) is not None:
                self._queue.show_command(line)
                self.updates.note(answer, note="info")
                return "end_turn"
        except CodeWaveError as error:
            self._queue.show_command(line)
            self.updates.problem(str(error))
            return "end_turn"
        outcome = await ended
        await self._usage.sent()
        if reason := _STOP_REASONS.get(outcome.fault or outcome.status):
            return reason
        if outcome.status == "failed":
            if outcome.fault == "key" or self.client.snapshot.model is None:
                self._awaits_login = True
                raise login.required(outcome.reason)
            raise RequestError(-32603, outcome.reason)
        if outcome.status == "completed":
            said = (r for r in reversed(self.client.snapshot.records) if isinstance(r, Reply | Compacted))
            return (
                "max_tokens" if isinstance(last := next(said, None), Reply) and last.truncated else "end_turn"
            )
        return "end_turn"

    def _hear(self, event: Event) -> None:
        if not self._is_replayed:  # The replay has all the rest.
            self._early_warnings += [event.text] if isinstance(event, Warned) else []
            return
        self.updates.show(event)
        self._queue.hear(event)
        if self._is_greeted:
            self._approvals.hear(event)
        match event:
            case Resynced():
                self._catch_up()
            case StatusChanged("idle") if self._has_missed_events:
                self._settle_missed()
            case Disconnected():
                self._end()
            case CommandsChanged() if self._is_greeted:
                self._send_commands()
            case TaskChanged():
                self._send_tasks()
            case ModeChanged() | ModelChanged():
                self.options.announce()
            case Recorded(Reply()):
                self._usage.send()
            case PromptsReturned(prompts):
                self._settle(Outcome("cancelled"), *(prompt.id for prompt in prompts))
            case TurnEnded(outcome, prompt_ids):
                if outcome.status == "cancelled":
                    self._usage.drop()
                elif outcome.status == "limit" or outcome.fault in _STOP_REASONS:
                    self.updates.problem(outcome.reason, "warning")
                elif outcome.status == "failed" and self._outcomes.keys().isdisjoint(prompt_ids):
                    self.updates.problem(outcome.reason)  # No prompt of ours began it, to carry the error.
                self._settle(outcome, *prompt_ids)

    def _catch_up(self) -> None:
        self.updates.replay(self.updates.records_shown)
        self.editor.update("current_mode_update", currentModeId=self.client.snapshot.mode)
        self.options.announce()
        self.greet()
        self._has_missed_events = True
        if self.client.snapshot.activity.status == "idle":
            self._settle_missed()

    def _settle_missed(self) -> None:
        self._has_missed_events = False
        self._settle(Outcome("completed"), *filter(self._queue.has_left, self._outcomes))

    def _end(self) -> None:
        self.has_ended, activity = True, self.client.snapshot.activity
        how = "was ended from elsewhere" if activity.status == "disposed" else "has lost its process"
        activity.status, activity.releasable = "disposed", False
        activity.approvals.clear()
        self._approvals.catch_up()
        self.updates.show(TurnEnded(Outcome("cancelled")))
        self.updates.show(StatusChanged("disposed"))
        self.updates.note(f"This conversation {how}. Load it again to go on.", note="error", ended=True)
        self._settle(Outcome("cancelled"), *self._outcomes)

    def _settle(self, outcome: Outcome, *prompt_ids: str) -> None:
        for prompt_id in prompt_ids:
            if (ended := self._outcomes.get(prompt_id)) and not ended.done():
                ended.set_result(outcome)

    def _send_commands(self) -> None:
        self.editor.update("available_commands_update", availableCommands=commands.announcement(self.client))

    def _send_tasks(self) -> None:
        if (current := self.client.snapshot.tasks) != self._tasks_sent:
            self._tasks_sent = current
            self.editor.notify("_codewave/backgroundTasksChange", tasks.listing(current))
