"""Notification: the hooks that call the person back."""

import asyncio
from pathlib import Path

from codewave.events import ApprovalAsked, Event, StatusChanged
from codewave.hooks.runner import HookRunner

IDLE_SECONDS = 60


class NotificationHooks:
    def __init__(self, runner: HookRunner, root: Path) -> None:
        self._runner, self._root = runner, root
        self._running: set[asyncio.Task[object]] = set()
        self._idle: asyncio.TimerHandle | None = None

    def hear(self, event: Event) -> None:
        match event:
            case ApprovalAsked(request) if request.choices:
                self._notify("elicitation_dialog", "CodeWave has a question")
            case ApprovalAsked(request):
                self._notify("permission_prompt", f"CodeWave needs your permission to use {request.tool}")
            case StatusChanged(status):
                if self._idle:
                    self._idle.cancel()
                if status == "idle" and self._runner.matching("Notification", "idle_prompt"):
                    self._idle = asyncio.get_running_loop().call_later(
                        IDLE_SECONDS, self._notify, "idle_prompt", "CodeWave is waiting for your input"
                    )
                elif status == "terminating":
                    self._stop()

    async def close(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._stop()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _stop(self) -> None:
        for task in self._running:
            task.cancel()

    def _notify(self, kind: str, message: str) -> None:
        if self._runner.matching("Notification", kind):
            facts = {"notification_type": kind, "title": "CodeWave", "message": message}
            task = asyncio.create_task(self._runner.run("Notification", kind, facts, self._root))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
