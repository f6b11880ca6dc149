"""Keeps the chat, the composer and the status bar in step with the conversation on screen."""

import asyncio
from typing import NamedTuple

from codewave import events
from codewave.protocol.client import Client
from codewave.protocol.mcp import CommandsChanged
from codewave.protocol.requests import GetFigures
from codewave.protocol.snapshot import Snapshot
from codewave.records import Compacted, Reply, SubagentUsage, Usage, UserCommand
from codewave.tui.chat.transcript import Transcript
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import TASK_NEWS, Conversations, title_of
from codewave.tui.prompt.composer import Composer
from codewave.tui.right_of_way import HOLD_SECONDS
from codewave.tui.status_bar import StatusBar

_WAYS_ON = "Enter resumes it, and /new starts another."


class _Chat(NamedTuple):
    made_from: Snapshot
    transcript: Transcript


class Mirror:
    """The chats of conversations that were left are kept up too, so that a switch has nothing to build."""

    def __init__(
        self, conversations: Conversations, chat: ChatView, composer: Composer, bar: StatusBar
    ) -> None:
        self._conversations, self._chat, self._composer, self._bar = conversations, chat, composer, bar
        self._pricing = asyncio.Lock()
        self._chats: dict[Client, _Chat] = {}
        composer.completion.client = lambda: conversations.shown
        chat.on_near_unloaded = lambda: conversations.start(conversations.recall())
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._switched)

    def _switched(self) -> None:
        client, snapshot = self._conversations.shown, self._conversations.snapshot
        is_new = client not in self._chats
        self._composer.move_to(snapshot.folder)
        self._bar.move_to(snapshot.folder)
        self._chat.greet_in(snapshot.folder.name)
        self._chat.load((self._build(client) if is_new else self._chats[client]).transcript)
        for warning in snapshot.warnings if is_new else ():
            self._chat.note(warning, "warning")
        self._show_all()

    def _hear(self, event: events.Event, client: Client) -> None:
        if isinstance(event, TASK_NEWS):
            self._show_tasks()
        is_shown, chat = client is self._conversations.shown, self._chats.get(client)
        if isinstance(event, events.Disconnected):
            self._say_it_ended(client)
        elif chat and (isinstance(event, events.WentBack) or chat.made_from is not client.snapshot):
            chat = self._build(client)
            if is_shown:
                self._chat.load(chat.transcript)
        elif chat and not is_shown:
            chat.transcript.apply(event)
        elif isinstance(event, events.Resynced):
            self._chat.catch_up(client.snapshot.activity.as_events())
        elif is_shown:
            self._chat.show(event)
        if is_shown:
            self._show_effects(event)

    def _show_effects(self, event: events.Event) -> None:
        match event:
            case events.TextDelta() | events.ReasoningDelta() if not self._composer.activity.retrying:
                return
            case events.WentBack() | events.Resynced() | events.Disconnected():
                self._show_all()
            case CommandsChanged(commands):
                self._composer.completion.own_commands = commands
            case events.QueueChanged():
                self._composer.show_queue(event)
            case events.Recorded(UserCommand()):
                self._bar.check_branch()
            case events.Recorded(Reply(calls=[_, *_])):
                self._show_meter(HOLD_SECONDS)  # The host has its calls to start first.
            case events.Recorded(Reply() | SubagentUsage() | Compacted()):
                self._show_meter()
            case events.ModelChanged() | events.TurnEnded():  # A subagent may have used another model.
                self._conversations.start(self._conversations.learn_keys(self._conversations.shown))
                self._show_meter()
        self._show_state()

    def _build(self, client: Client) -> _Chat:
        snapshot = client.snapshot
        chat = self._chats[client] = _Chat(snapshot, Transcript(snapshot.records, snapshot.left_out))
        for event in (*snapshot.activity.as_events(), *[events.Compacting()] * snapshot.activity.compacting):
            chat.transcript.apply(event)
        return chat

    def _say_it_ended(self, client: Client) -> None:
        snapshot = client.snapshot
        has_died = snapshot.activity.status != "disposed"
        if client is self._conversations.shown:
            self._chat.freeze()
            if has_died:
                self._chat.note(f"This conversation's process has died. {_WAYS_ON}", "error")
            else:
                self._chat.note(f"This conversation was closed from elsewhere. {_WAYS_ON}", "warning")
            self._chat.follow()
        elif has_died:
            way_back = f"/resume {snapshot.session_id} goes on with it."
            self._chat.note(f'The process of "{title_of(snapshot)}" has died. {way_back}', "error")

    def _show_all(self) -> None:
        snapshot = self._conversations.snapshot
        self._composer.completion.own_commands = snapshot.own_commands
        self._composer.show_queue(snapshot.activity.queue)
        self._show_meter()
        self._show_state()
        self._show_tasks()

    def _show_state(self) -> None:
        snapshot, line, bar = self._conversations.snapshot, self._composer.activity, self._bar
        activity = snapshot.activity
        line.status, line.retrying, line.releasable = (
            activity.status,
            activity.retrying,
            activity.releasable or any(each.task.running for each in activity.commands.values()),
        )
        bar.model, bar.mode, bar.busy = snapshot.model or "", snapshot.mode, activity.status == "running"
        bar.title = snapshot.name
        self._composer.todos.show(self._chat.todos)

    def _show_tasks(self) -> None:
        self._chats = {c: chat for c, chat in self._chats.items() if c in self._conversations.clients}
        running = [task for task in self._conversations.tasks if task.running]
        self._bar.running_tasks = len(running)
        self._composer.strip.show(running)

    def _show_meter(self, delay: float = 0) -> None:
        self._bar.context_tokens = self._conversations.snapshot.context_tokens
        self._conversations.start(self._show_figures(delay))

    async def _show_figures(self, delay: float) -> None:
        """They need the table of prices, which is not loaded before the first reply."""
        await asyncio.sleep(delay)
        async with self._pricing:  # So that the latest answer is the last to show.
            has_spent = self._conversations.snapshot.usage != Usage()
            figures = await self._conversations.shown.request(GetFigures()) if has_spent else (0, 0.0)
            self._bar.context_window, self._bar.dollars = figures
