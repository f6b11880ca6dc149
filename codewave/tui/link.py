"""Joins the screen to a conversation: its events come in, and what the person submits goes out."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from codewave import events
from codewave.core.conversation import Conversation
from codewave.errors import UsageError
from codewave.protocol.slash import COMMANDS, SlashCommand
from codewave.records import Compacted, Image, Reply, SubagentUsage, UserCommand
from codewave.tui.meter import Meter, context_tokens, window_of
from codewave.tui.toasts import Toasts

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

NO_MODEL = UsageError(
    "No model is set.",
    "/setup chooses and saves one. Or type /model PROVIDER:NAME, or set CODEWAVE_MODEL, or model in "
    "config.toml. Meanwhile !command and /tasks work.",
)


@dataclass
class _Prompt:
    text: str
    attached: str
    images: tuple[Image, ...]


@dataclass
class _Sent:
    text: str
    outcome: asyncio.Future[events.Outcome]


class ConversationLink:
    conversation: Conversation
    _meter: Meter

    def __init__(self, app: "CodeWaveApp") -> None:
        self.effort = app.workspace.settings.effort
        self._app = app
        self._shown: object = None
        self._queue = events.QueueChanged((), ())
        self._sent: list[_Sent] = []
        self._held: list[_Prompt] = []
        self._toasts = Toasts(app)

    async def open(self, resume: str | None = None) -> None:
        """Shows another conversation. If it cannot be opened, the one on screen stays."""
        token, app = object(), self._app
        opened = await app.workspace.open_conversation(partial(self._hear, token), app.approvals.ask, resume)
        if self._shown:
            self._return_queue()
            self._shown = token
            self.conversation.set_aside()
            chosen = self.conversation.agent.options
            opened.handle.set_mode(chosen.permission_mode)
            if chosen.model:
                opened.handle.set_model(chosen.model)
        self._shown, self.conversation = token, opened
        self._meter = Meter(opened.agent.session)
        self.show_records()
        app.panes.conversation_changed()
        app.composer.completion.own_commands = self.own_commands
        app.composer.activity.releasable = False
        self._show_status(opened.agent.status)
        self.show_options()
        self._count_tasks()

    @property
    def own_commands(self) -> dict[str, SlashCommand]:
        """The person's commands and skills, less those that a built-in one hides."""
        return {
            name: SlashCommand(name, own.description, f"[{own.argument_hint.strip('[]<>') or '…'}]")
            for name, own in self.conversation.prompt_commands.items()
            if name not in COMMANDS
        }

    @property
    def unsent(self) -> list[str]:
        """What was submitted and still waits."""
        return [*self._queue.steering, *self._waiting_prompts()]

    def secrets(self) -> Collection[str]:
        return self.conversation.agent.session.secrets()

    def show_records(self) -> None:
        self._app.chat.load(self.conversation.agent.session.records)
        self._show_meter()

    def show_options(self) -> None:
        options = self.conversation.agent.options
        self._app.status_bar.model = options.model or ""
        self._app.status_bar.mode = options.permission_mode
        self._show_meter()

    async def send(self, text: str, *, steer: bool = False) -> None:
        agent = self.conversation.agent
        if agent.options.model is None:
            raise UsageError(NO_MODEL.cause, NO_MODEL.remedy)
        prompt = _Prompt(text, *await self.conversation.attach(text))
        if agent.status == "terminating" or self._held:
            self._held.append(prompt)
            self._show_queue()
            if len(self._held) == 1:
                self._app.run_worker(self._send_held())
        else:
            self._deliver(prompt, steer=steer)

    def cancel(self) -> bool:
        """Whether there was anything to stop."""
        stopped = self.conversation.stop_commands()
        running = self.conversation.agent.status == "running"
        self._return_queue()
        self.conversation.agent.cancel()
        return stopped or running

    async def take_back(self) -> bool:
        """Moves the last queued message into the box, if there is one."""
        if self._held:
            text = self._held.pop().text
        else:
            waiting = [*self._queue.prompts, *self._queue.steering]
            if not (sent := next((s for s in reversed(self._sent) if s.text in waiting), None)):
                return False
            self._sent.remove(sent)
            sent.outcome.cancel()
            text = sent.text
            await asyncio.sleep(0)  # The queue changes on the loop's next pass, and another Up may follow.
        self._show_queue()
        self._app.composer.box.put_back([text])
        return True

    def _deliver(self, prompt: _Prompt, *, steer: bool = False) -> None:
        outcome = self.conversation.submit(prompt.text, prompt.images, steer, prompt.attached)
        self._sent = [sent for sent in self._sent if not sent.outcome.done()]
        self._sent.append(_Sent(prompt.text, outcome))

    async def _send_held(self) -> None:
        await self.conversation.agent.when_idle()
        held, self._held = self._held, []
        self._show_queue()
        for prompt in held:
            self._deliver(prompt)

    def _waiting_prompts(self) -> list[str]:
        return [*self._queue.prompts, *(prompt.text for prompt in self._held)]

    def _return_queue(self) -> None:
        texts = self.unsent
        self._queue, self._held = events.QueueChanged((), ()), []
        if texts:
            self._app.composer.box.put_back(texts)
            self._show_queue()

    def _hear(self, token: object, event: events.Event) -> None:
        if self._app.lifetime.ending or not self._app.is_running:
            # A prompt may yet begin its turn. One that closing takes from the queue stays unsent.
            is_open = token is self._shown and self.conversation.agent.status == "running"
            if is_open and isinstance(event, events.QueueChanged):
                self._queue = event
            return
        match event:
            case events.Noticed(notice):
                self._app.right_of_way.give(then=partial(self._toasts.announce, notice))
            case events.Recorded(Reply(calls=calls)) if calls:
                self._app.right_of_way.give()
            case events.TaskChanged():
                self._count_tasks()
        if token is self._shown:
            self._app.chat.show(event)
            self._show_around_chat(event)

    def _show_around_chat(self, event: events.Event) -> None:
        activity = self._app.composer.activity
        match event:
            case events.TextDelta() | events.ReasoningDelta() | events.TurnEnded() if activity.retrying:
                activity.retrying = None
            case events.ModeChanged(mode):
                self._app.status_bar.mode = mode
            case events.Compacting():
                self._app.chat.note("Summarising the conversation…")
            case events.Retrying():
                activity.retrying = event
            case events.StatusChanged(status):
                self._show_status(status)
            case events.QueueChanged():
                if self.conversation.agent.status == "terminating":  # Another terminal has cancelled.
                    self._return_queue()
                self._queue = event
                self._show_queue()
            case events.ReleasableChanged(releasable):
                activity.releasable = releasable
            case events.Recorded(UserCommand()):
                self._app.status_bar.check_branch()
            case events.Recorded(Reply() | SubagentUsage() | Compacted() as record):
                if isinstance(record, Reply):
                    activity.retrying = None
                self._show_meter()

    def _show_status(self, status: events.AgentStatus) -> None:
        self._app.composer.activity.status = status
        self._app.composer.activity.retrying = None
        self._app.status_bar.busy = status == "running"

    def _show_queue(self) -> None:
        self._app.composer.show_queue(self._queue.steering, self._waiting_prompts())

    def _count_tasks(self) -> None:
        running = self._app.workspace.running_tasks()
        self._app.status_bar.running_tasks = len(running)
        self._app.composer.show_tasks(running)

    def _show_meter(self) -> None:
        self._app.status_bar.context_tokens = context_tokens(self.conversation.agent.session.records)
        if self.conversation.agent.session.spending:
            self._app.run_worker(self._show_figures())
        else:
            self._app.status_bar.dollars = 0

    async def _show_figures(self) -> None:
        """They need the table of prices, which is not loaded before the first reply."""
        bar, settings = self._app.status_bar, self._app.workspace.settings
        if bar.model:
            bar.context_window = await asyncio.to_thread(window_of, bar.model, settings)
        # List prices say nothing of a server that the person has named.
        if not settings.base_url:
            await self._meter.price()
            bar.dollars = self._meter.dollars
