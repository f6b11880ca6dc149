"""Keeps the chat, the composer and the status bar in step with the conversation on screen."""

import asyncio

from codewave import events
from codewave.protocol.requests import GetFigures
from codewave.records import Compacted, Reply, SubagentUsage, Usage, UserCommand
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter
from codewave.tui.status_bar import StatusBar, context_tokens


class Mirror:
    def __init__(
        self, conversations: Conversations, chat: ChatView, composer: Composer, bar: StatusBar, ui: Reporter
    ) -> None:
        self._conversations, self._chat, self._composer, self._bar = conversations, chat, composer, bar
        self._ui, self._pricing = ui, asyncio.Lock()
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._show_all)

    def _show_all(self) -> None:
        snapshot = self._conversations.snapshot
        self._show_records()
        for warning in snapshot.warnings:
            self._chat.note(warning, "warning")
        self._composer.completion.own_commands = snapshot.own_commands
        self._composer.show_queue(snapshot.activity.queue)
        self._show_state()
        self._show_tasks()

    def _hear(self, event: events.Event, is_shown: bool) -> None:
        match event:
            case events.PromptsReturned(prompts) if prompts:
                self._composer.box.put_back([prompt.text for prompt in prompts])
            case events.TaskChanged() | events.StatusChanged("disposed"):
                self._show_tasks()
        if not is_shown:
            return
        self._chat.show(event)
        match event:
            case events.TextDelta() | events.ReasoningDelta() if not self._composer.activity.retrying:
                return
            case events.WentBack():
                self._show_records()
            case events.QueueChanged():
                self._composer.show_queue(event)
            case events.Recorded(UserCommand()):
                self._bar.check_branch()
            case events.Recorded(Reply() | SubagentUsage() | Compacted()):
                self._show_meter()
            case events.ModelChanged() | events.TurnEnded():  # A subagent may have used another model.
                self._ui.start(self._conversations.learn_keys())
                self._show_meter()
        self._show_state()

    def _show_records(self) -> None:
        self._chat.load(self._conversations.snapshot.records)
        activity = self._conversations.snapshot.activity
        for event in (*activity.as_events(), *[events.Compacting()] * activity.compacting):
            self._chat.show(event)
        self._show_meter()

    def _show_state(self) -> None:
        snapshot, line, bar = self._conversations.snapshot, self._composer.activity, self._bar
        activity = snapshot.activity
        line.status, line.retrying, line.releasable = activity.status, activity.retrying, activity.releasable
        bar.model, bar.mode, bar.busy = snapshot.model or "", snapshot.mode, activity.status == "running"

    def _show_tasks(self) -> None:
        running = [task for task in self._conversations.tasks if task.running]
        self._bar.running_tasks = len(running)
        self._composer.strip.show(running)

    def _show_meter(self) -> None:
        self._bar.context_tokens = context_tokens(self._conversations.snapshot.records)
        self._ui.start(self._show_figures())

    async def _show_figures(self) -> None:
        """They need the table of prices, which is not loaded before the first reply."""
        async with self._pricing:  # So that the latest answer is the last to show.
            has_spent = self._conversations.snapshot.usage != Usage()
            figures = await self._conversations.request(GetFigures()) if has_spent else (0, 0.0)
            self._bar.context_window, self._bar.dollars = figures
