"""One ACP session: a workspace of its own, its one conversation, and the prompts that await an answer."""

import asyncio
import contextlib

from acp import RequestError

from codewave.acp_server import commands, login, tasks
from codewave.acp_server.approvals import Approvals
from codewave.acp_server.editor import Editor
from codewave.acp_server.options import Options
from codewave.acp_server.updates import Updates
from codewave.acp_server.usage import UsageUpdates
from codewave.errors import CodeWaveError, UsageError
from codewave.events import (
    Event,
    ModeChanged,
    ModelChanged,
    Outcome,
    PromptsReturned,
    Recorded,
    TaskChanged,
    TurnEnded,
)
from codewave.host.server import ServedWorkspace
from codewave.protocol.mcp import CommandsChanged
from codewave.protocol.requests import Cancel, ReloadSettings, SetOptions, Submit, WarmUp
from codewave.records import BackgroundTask, Compacted, Reply

_STOP_REASONS = {
    "refusal": "refusal",
    "output_limit": "max_tokens",
    "cancelled": "cancelled",
    "limit": "max_turn_requests",
}


class Session:
    """Use it between `open` and `close`."""

    def __init__(self, editor: Editor, workspace: ServedWorkspace) -> None:
        self.editor, self._workspace = editor, workspace
        self._closing = contextlib.AsyncExitStack()
        self._answering: set[asyncio.Task[str]] = set()
        self._outcomes: dict[str, asyncio.Future[Outcome]] = {}
        self._tasks_sent: list[BackgroundTask] = []
        self._is_greeted = self._awaits_login = False

    async def open(self, resume: str | None) -> None:
        editor, root = self.editor, self._workspace.folders.project
        async with contextlib.AsyncExitStack() as on_failure:
            workspace = await on_failure.enter_async_context(self._workspace)
            self.client = await workspace.connect(self._hear, resume, buffers=editor.buffers)
            self.id = editor.session_id = self.client.snapshot.session_id
            self.updates = Updates(editor, self.client.snapshot.activity, root)
            self._approvals = Approvals(editor, self.client, root, self.updates.problem)
            self.options, self._usage = Options(editor, self.client), UsageUpdates(editor, self.client)
            if resume not in (None, self.id):
                raise UsageError(f"Session {resume!r} was not found in this folder.", "Give its whole id.")
            await self.options.find_models()
            if not self.options.models:
                raise login.required()
            self._closing = on_failure.pop_all()
        self._warming = asyncio.create_task(self._warm_up())
        for warning in (*workspace.warnings, *self.client.snapshot.warnings):
            self.updates.problem(warning, "warning")

    async def close(self) -> None:
        async with self._closing:
            self._warming.cancel()
            await self.cancel()
        await asyncio.wait([self._warming, *self._approvals.asking])
        await self._usage.sent()

    def greet(self) -> None:
        """Sends what the editor can take once it has the answer to `session/new` or `session/load`."""
        self.editor.introduce()
        self._is_greeted = True
        self._send_commands()
        self._tasks_sent = []
        self._send_tasks()
        self._usage.send()

    async def prompt(self, line: Submit) -> str:
        """Gives the stop reason."""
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
        return "cancelled" if answering.cancelled() else answering.result()

    async def cancel(self) -> None:
        """Also ends the prompts that are not queued yet, and the slash commands that are under way."""
        await self.client.request(Cancel())
        self._usage.drop()
        for answering in self._answering:
            answering.cancel()

    async def _warm_up(self) -> None:
        with contextlib.suppress(CodeWaveError):  # The first prompt reports it.
            await self.client.request(WarmUp())
        if await self.options.find_models(asks_server=True):
            self.options.announce()

    async def _take_login(self) -> None:
        """The set-up has run in another process, and may have saved a key or a model."""
        before = self._workspace.settings.model
        await self.client.request(ReloadSettings())
        if (saved := self._workspace.settings.model) != before:
            await self.client.request(SetOptions(model=saved))
        self._awaits_login = False

    async def _answer(self, line: Submit) -> str:
        ended = self._outcomes[line.id] = asyncio.Future[Outcome]()
        try:
            if self._awaits_login:
                await self._take_login()
            if (answer := await commands.submit(self.client, line)) is not None:
                self.updates.note(answer, note="info")
                return "end_turn"
        except CodeWaveError as error:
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
        self.updates.show(event)
        self._approvals.hear(event)
        match event:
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
